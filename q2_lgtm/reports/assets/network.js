// The two-slice graph: a row for each node, so that labels never overlap.
const { nodes, edges, layers, signColours, hasSupport, hasPhenotype, isWithin, blurredNote } = JSON.parse(
  document.getElementById("network-data").textContent,
);
const figure = document.getElementById("figure-network");
const form = figure.querySelector("form");

const X = { before: 225, now: 415, columns: 645 }; // then the variables' columns, then arcs
const [LABEL_WIDTH, ARCS_WIDTH, LEAST_WIDTH] = [210, 240, 1040];
const [TOP, NARROW_COLUMN, WIDE_COLUMN] = [78, 18, 70];
const SHAPES = {
  ELLIPSE: "M-5,0a5,5 0 1 0 10,0a5,5 0 1 0-10,0",
  RECTANGLE: "M-4.5-4.5h9v9h-9z",
  DIAMOND: "M0-6L6,0L0,6L-6,0z",
  TRIANGLE: "M0-6L6,5H-6z",
  HEXAGON: "M-3-5.5h6L6.5,0L3,5.5h-6L-6.5,0z",
};
const [INK, MUTED, HALO] = ["#1f2933", "#7b8794", "#fdf4d5"];

nodes.forEach((node, index) => (node.index = index));
for (const edge of edges) {
  edge.source = nodes[edge.source];
  edge.target = nodes[edge.target];
  edge.sign = edge.coefficient < 0 ? "negative" : "positive";
}

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${shared.theme.font}`;

function shortened(text, width) {
  while (text.length > 2 && ruler.measureText(text).width > width) text = `${text.slice(0, -2)}…`;
  return text;
}

const ends = (edge) => [edge.source, edge.target];
const title = (edge) => `${edge.source.label} ${edge.directed ? "→" : "—"} ${edge.target.label}`;

function filtered() {
  const choice = new FormData(form);
  const inLayers = nodes.filter((node) => choice.getAll("layer").includes(node.layer));
  const query = choice.get("search").trim().toLowerCase();
  const names = (node) => [node.label, node.name].map((name) => name.toLowerCase());
  let found = inLayers.filter((node) => names(node).includes(query));
  if (!found.length) found = inLayers.filter((node) => names(node).some((n) => n.includes(query)));
  const hasEvidence = {
    credible: (edge) => edge.credible,
    all: () => true,
    blanket: (edge) => ends(edge).every((node) => node.inBlanket),
    consensus: (edge) => edge.consensus,
  }[choice.get("evidence")];
  const [allowed, sought] = [new Set(inLayers), new Set(found)];
  const passing = edges.filter(
    (edge) =>
      hasEvidence(edge) &&
      ["", edge.kind].includes(choice.get("kind")) &&
      (edge.support ?? 1) >= choice.get("support") &&
      ends(edge).every((node) => allowed.has(node)) &&
      ends(edge).some((node) => sought.has(node)),
  );
  const links = passing.filter((edge) => edge.source !== edge.target);
  const rows = new Set((links.length ? links : passing).flatMap(ends));
  if (query || choice.has("isolated")) found.forEach((node) => rows.add(node));
  const layerPlace = (node) => Object.keys(layers).indexOf(node.layer);
  const byLayer = choice.get("order") === "layer";
  return {
    rows: [...rows].sort((a, b) => byLayer * (layerPlace(a) - layerPlace(b)) || a.place - b.place),
    shown: passing.filter((edge) => rows.has(edge.target)),
    sought: query ? sought : new Set(),
  };
}

function addSymbol(parent, layer, x, y) {
  const { shape, colour } = layers[layer];
  return add(parent, "path", { d: SHAPES[shape], fill: colour, transform: `translate(${x},${y})` });
}

function addLegend(svg, layout) {
  let x = 8;
  const label = (text, indent) => {
    add(svg, "text", { x: x + indent, y: 16 }, text);
    x += indent + ruler.measureText(text).width + 16;
  };
  const line = (text, attributes) => {
    add(svg, "path", { d: `M${x},12h18`, "stroke-width": 2.5, stroke: MUTED, ...attributes });
    label(text, 22);
  };
  for (const layer in layers) addSymbol(svg, layer, x, 12), label(layer, 10);
  for (const [sign, stroke] of Object.entries(signColours)) line(`${sign} ${sign === "negative" ? "▼" : "▲"}`, { stroke });
  line("not credible", { "stroke-dasharray": "4 3", "stroke-width": 1.5 });
  if (hasSupport) line("wider: more support", { "stroke-width": 4 });
  if (hasPhenotype) add(svg, "rect", { x, y: 6, width: 14, height: 12, fill: HALO }), label("Markov blanket", 18);
  const heading = { y: TOP - 22, "font-weight": "bold" };
  add(svg, "text", { x: X.before + 6, "text-anchor": "end", ...heading }, "Previous visit");
  add(svg, "text", { x: X.now - 6, ...heading }, "This visit");
  add(svg, "text", { x: layout.arcs - 6, ...heading }, "Edges within a visit or subject");
}

// A metadata variable can point at most features, so its edges are marks in a column, not arcs.
const isInColumn = (edge) => !edge.source.isFeature && !edge.lag;

function layOut(rows, shown) {
  const step = rows.length > 40 ? 16 : 24;
  const hubs = rows.filter((node) => shown.some((edge) => edge.source === node && isInColumn(edge)));
  const columnWidth = hubs.length > 2 ? NARROW_COLUMN : WIDE_COLUMN;
  const arcs = X.columns + columnWidth * hubs.length + 6;
  return {
    y: new Map(rows.map((node, row) => [node, TOP + step * row])),
    x: new Map(hubs.map((node, column) => [node, X.columns + columnWidth * column + 4])),
    columnWidth,
    arcs,
    width: Math.max(LEAST_WIDTH, arcs + ARCS_WIDTH),
    height: TOP + step * rows.length,
  };
}

function edgePath(edge, { y, arcs, width, height }) {
  const [from, to] = ends(edge).map((node) => y.get(node));
  if (edge.lag) {
    const middle = (X.before + X.now) / 2;
    return `M${X.before + 7},${from}C${middle},${from} ${middle},${to} ${X.now - 14},${to}`;
  }
  const reach = 20 + 1.25 * (width - arcs - 30) * (Math.abs(to - from) / Math.max(height, 400)) ** 0.6;
  const [start, end] = [arcs + 7, arcs + (edge.directed ? 14 : 7)];
  return `M${start},${from}C${end + reach},${from} ${end + reach},${to} ${end},${to}`;
}

function addLevel(parent, level, x, y, { columnWidth }) {
  const label = shortened(level, columnWidth - 12);
  if (columnWidth === WIDE_COLUMN) add(parent, "text", { x: x + 9, y: y + 4, "font-size": 11 }, label);
}

function addEdge(svg, edge, layout) {
  const group = add(svg, "g", { class: "edge", opacity: edge.source === edge.target ? 0.3 : 0.85 });
  add(group, "title", {}, title(edge));
  const [stroke, support] = [signColours[edge.sign], edge.support ?? 0.5];
  if (isInColumn(edge)) {
    const [x, y, size] = [layout.x.get(edge.source), layout.y.get(edge.target), 2.5 + 2.5 * support];
    const tip = Math.sign(edge.coefficient) * size;
    const d = `M${x},${y - tip}L${x + size},${y + tip}H${x - size}z`;
    add(group, "path", { d, stroke, fill: edge.credible ? stroke : "white" });
    if (edge.reference) addLevel(group, edge.level, x, y, layout);
  } else {
    const d = edgePath(edge, layout);
    add(group, "path", {
      d,
      stroke,
      fill: "none",
      "stroke-width": 0.6 + 2 * support,
      "stroke-dasharray": edge.credible ? "none" : "4 3",
      "marker-end": edge.directed ? `url(#${edge.sign})` : "none",
    });
    add(group, "path", { d, fill: "none", "stroke-width": 8, "pointer-events": "stroke" });
  }
  group.onclick = () => enqueue(() => showEdge(edge));
  return group;
}

function addNode(svg, node, layout, isSought) {
  const group = add(svg, "g", { class: "node", "font-weight": isSought ? "bold" : "normal" });
  const [y, label] = [layout.y.get(node), shortened(node.label, LABEL_WIDTH)];
  add(group, "title", {}, [...new Set([node.label, node.name, node.layer])].join("\n"));
  const fill = node.inBlanket ? HALO : "#f5f7fa";
  add(group, "rect", { x: X.now, y: y - 7, width: layout.arcs - X.now, height: 14, fill });
  add(group, "text", { x: X.now + 11, y: y + 4 }, label);
  for (const x of [X.now, layout.x.get(node) ?? layout.arcs]) addSymbol(group, node.layer, x, y);
  if (node.isFeature || edges.some((edge) => edge.source === node && edge.lag)) {
    add(group, "text", { x: X.before - 11, y: y + 4, "text-anchor": "end" }, label);
    addSymbol(group, node.layer, X.before, y);
  }
  group.onclick = () => {
    form.elements.search.value = isSought ? "" : node.label;
    drawGraph();
    figure.scrollIntoView();
  };
  return group;
}

function drawGraph() {
  const { rows, shown, sought } = filtered();
  const layout = layOut(rows, shown);
  const { width, height } = layout;
  const holder = figure.querySelector(".chart");
  holder.replaceChildren();
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const svg = add(holder, "svg", { ...size, fill: INK, "font-size": 12, "font-family": shared.theme.font });
  for (const [id, fill] of Object.entries(signColours)) {
    const box = { markerWidth: 8, markerHeight: 8, refX: 1, refY: 4, markerUnits: "userSpaceOnUse" };
    add(add(svg, "marker", { id, orient: "auto", ...box }), "path", { d: "M0,0L8,4L0,8z", fill });
  }
  addLegend(svg, layout);
  const groups = rows.map((node) => [node, addNode(svg, node, layout, sought.has(node))]);
  for (const [hub, x] of layout.x) {
    const own = shown.filter((edge) => edge.source === hub);
    const last = Math.max(...own.map((edge) => layout.y.get(edge.target)));
    if (own[0].reference) addLevel(svg, `vs ${own[0].reference}`, x, layout.y.get(hub), layout);
    add(svg, "path", { d: `M${x},${layout.y.get(hub) + 5}V${last}`, stroke: MUTED, "stroke-width": 0.7 });
  }
  const lines = shown.map((edge) => [edge, addEdge(svg, edge, layout)]);
  for (const [node, group] of groups) {
    const others = lines.filter(([edge]) => !ends(edge).includes(node));
    const fade = (faded) => others.forEach(([, line]) => line.classList.toggle("faded", faded));
    group.onpointerenter = () => fade(true);
    group.onpointerleave = () => fade(false);
  }
  form.elements.least.value = `${Math.round(100 * form.elements.support.value)}%`;
  figure.querySelector("[role=status]").textContent = shown.length
    ? `Showing ${shown.length} of ${edges.length} edges and ${rows.length} of ${nodes.length} nodes.`
    : "No edge passes these filters.";
}

form.oninput = drawGraph;
form.onreset = () => enqueue(drawGraph);
form.onsubmit = (event) => event.preventDefault();
figure.querySelector(".download").onclick = () =>
  saveSvg("network", new XMLSerializer().serializeToString(figure.querySelector("svg")));
if (!edges.some((edge) => edge.credible)) form.elements.evidence.value = "all";
enqueue(drawGraph);
