// What every view of the network is drawn with: names, lines and loops.
const FIGURE_WIDTH = 1040;
const [NAME_INK, LINE_GREY] = ["#1f2933", "#7b8794"];
const [LINE_HEIGHT, PADDING, SYMBOL_ROOM, LOOP_ROOM, ARROW_LENGTH] = [14, 6, 14, 17, 8];
const PALE = 0.4; // the opacity of an edge that is not credible
const LAGGED_DASHES = "6 3";
const SYMBOLS = {
  ELLIPSE: "M-4.5,0a4.5,4.5 0 1 0 9,0a4.5,4.5 0 1 0-9,0",
  RECTANGLE: "M-4-4h8v8h-8z",
  DIAMOND: "M0-5.5L5.5,0L0,5.5L-5.5,0z",
  TRIANGLE: "M0-5L5,4.5H-5z",
  HEXAGON: "M-3-5h6L5.5,0L3,5h-6L-5.5,0z",
};
const MARK_COLOURS = { ...network.signColours, unsigned: LINE_GREY };

const signOf = (edge, size = largestSize(edge)) =>
  !hasSign(edge) || !size ? "unsigned" : size < 0 ? "negative" : "positive";
const sumOf = (values) => values.reduce((total, value) => total + value, 0);
const inClusterOrder = (nodes) => [...new Set(nodes)].sort((a, b) => a.place - b.place);

function addSvg(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const textRuler = document.createElement("canvas").getContext("2d");

function textWidth(text, style = "") {
  textRuler.font = `${style} 12px ${shared.theme.font}`;
  return textRuler.measureText(text).width;
}

// Lines that hold the whole text. They break after a space or punctuation where they can.
function wrappedText(text, width, style = "") {
  const words = text.split(/(?<=[\s_\-/,;|])/).flatMap((word) => (textWidth(word, style) > width ? [...word] : [word]));
  const lines = [""];
  for (const word of words) {
    if (lines.at(-1) && textWidth((lines.at(-1) + word).trimEnd(), style) > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines;
}

// `y` is the middle of the lines.
function addLines(parent, lines, x, y, attributes = {}) {
  const text = addSvg(parent, "text", attributes);
  const first = y + 4 - (LINE_HEIGHT * (lines.length - 1)) / 2;
  lines.forEach((line, row) => addSvg(text, "tspan", { x, y: first + LINE_HEIGHT * row }, line));
}

function addSymbol(parent, layer, x, y) {
  const { shape, colour } = network.layers[layer];
  addSvg(parent, "path", { class: `symbol-${layer}`, d: SYMBOLS[shape], fill: colour, transform: `translate(${x},${y})` });
}

// A node's name and marks, measured. A view then gives it the `x` and `y` of its centre.
function nodeBox(node, mostWidth, { selfEdges, sought }, hasSymbol = network.hasLayers) {
  const [selfEdge, isItalic, isBold] = [selfEdges.get(node), node.layer === "taxa", sought.has(node)];
  const style = `${isItalic ? "italic" : ""} ${isBold ? "bold" : ""}`;
  const margins = 2 * PADDING + SYMBOL_ROOM * hasSymbol + (selfEdge ? LOOP_ROOM : 0);
  const lines = wrappedText(node.label, mostWidth - margins, style);
  const width = Math.ceil(margins + Math.max(...lines.map((line) => textWidth(line, style))));
  return { node, selfEdge, isItalic, isBold, hasSymbol, lines, width, height: LINE_HEIGHT * lines.length + 5 };
}

function addNode(parent, box, isFramed) {
  const { node, x, y, width, height } = box;
  const left = x - width / 2;
  const group = addSvg(parent, "g", { "data-node": node.index, role: "button", "aria-label": node.label });
  addSvg(group, "title", {}, [...new Set([node.label, node.name, node.layer])].join("\n"));
  const stroke = isFramed ? network.layers[node.layer].colour : "none";
  addSvg(group, "rect", { x: left, y: y - height / 2, width, height, rx: 5, fill: "white", stroke });
  if (box.hasSymbol) addSymbol(group, node.layer, left + PADDING + 4, y);
  addLines(group, box.lines, left + PADDING + SYMBOL_ROOM * box.hasSymbol, y, {
    "font-style": box.isItalic ? "italic" : "normal",
    "font-weight": box.isBold ? "bold" : "normal",
  });
  if (box.selfEdge) addSelfEdge(parent, box.selfEdge, left + width - PADDING - 6, y);
}

// An edge's `.reach` is unseen. It takes clicks, and shows which edge is pointed at.
function edgeGroup(parent, edge, mark) {
  const [name, opacity] = [`${edgeTitle(edge)}, ${edge.kind}`, edge.credible ? 1 : PALE];
  return addSvg(parent, "g", { class: mark, "data-edge": edge.index, role: "button", "aria-label": name, opacity });
}

function addLoop(parent, colour, x, y) {
  const loop = addSvg(parent, "g", { transform: `translate(${x},${y})` });
  addSvg(loop, "path", { d: "M3.9,2A4.4,4.4 0 1 1 2.6,-3.5", fill: "none", stroke: colour, "stroke-width": 1.4 });
  addSvg(loop, "path", { d: "M5.8,-0.6L0.7,-1.9L4.7,-5.9z", fill: colour });
}

function addSelfEdge(parent, edge, x, y) {
  const group = edgeGroup(parent, edge, "loop");
  addLoop(group, MARK_COLOURS[signOf(edge)], x, y);
  addSvg(group, "circle", { class: "reach", cx: x, cy: y, r: 8, fill: "transparent", "stroke-width": 2 });
}

// An arrow's path `d` should end ARROW_LENGTH before its target.
function addLine(parent, edge, d, hasArrow) {
  const [group, sign] = [edgeGroup(parent, edge, "line"), signOf(edge)];
  addSvg(group, "path", { class: "reach", d, fill: "none", "stroke-width": 9, "pointer-events": "stroke" });
  addSvg(group, "path", {
    d,
    fill: "none",
    stroke: MARK_COLOURS[sign],
    "stroke-width": (0.6 + 3.4 * Math.min(Math.abs(largestSize(edge)), 1)).toFixed(2),
    ...(edge.lag ? { "stroke-dasharray": LAGGED_DASHES } : {}),
    ...(hasArrow ? { "marker-end": `url(#arrow-${sign})` } : {}),
  });
}

function addArrowheads(svg) {
  const definitions = addSvg(svg, "defs");
  const size = { markerWidth: 9, markerHeight: 9, refX: 1, refY: 4.5, markerUnits: "userSpaceOnUse" };
  for (const [sign, fill] of Object.entries(MARK_COLOURS)) {
    const marker = addSvg(definitions, "marker", { id: `arrow-${sign}`, orient: "auto", ...size });
    addSvg(marker, "path", { d: "M0,0L9,4.5L0,9z", fill });
  }
}

// The rest of a path from (x0, y0), which leaves and arrives level.
const levelCurve = (x0, y0, x1, y1) => `C${(x0 + x1) / 2},${y0} ${(x0 + x1) / 2},${y1} ${x1},${y1}`;
