// Puts the views together into one SVG, with their titles and a legend.
const PANEL_GAP = 16;

function drawNetworkFigure(holder, view, chosen) {
  holder.replaceChildren();
  const panels = figurePanels(view, chosen);
  if (!panels.length) return;
  const svg = addSvg(holder, "svg", { fill: NAME_INK, "font-size": 12, "font-family": shared.theme.font });
  addArrowheads(svg);
  const background = addSvg(svg, "rect", { fill: "white" });
  const below = (y) => addSvg(svg, "g", { transform: `translate(0,${y})` });
  const legend = addSvg(svg, "g");
  let [width, height] = [0, LINE_HEIGHT];
  for (const { title, draw } of panels) {
    addLines(svg, [title], 0, height + PANEL_GAP + 4, { "font-weight": "bold", "font-size": 13 });
    height += PANEL_GAP + 18;
    const size = draw(below(height));
    [width, height] = [Math.max(width, size.width, 1.1 * textWidth(title, "bold")), height + size.height];
  }
  width = Math.ceil(Math.max(width, drawLegend(legend, svg)));
  height = Math.ceil(height + 2);
  for (const [name, value] of Object.entries({ width, height })) [svg, background].forEach((each) => each.setAttribute(name, value));
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

function figurePanels(view, chosen) {
  const { links, unlinked } = chosen;
  const ofFeatures = links.filter((edge) => edge.source.isFeature);
  const ofMetadata = links.filter((edge) => !edge.source.isFeature);
  // The two-slice view has a row for a feature with no link too.
  const listed = unlinked.filter((node) => view !== "slices" || !node.isFeature);
  const drawFeatures = { layers: drawLayers, graph: drawGraph, slices: drawSlices }[view];
  return [
    (ofFeatures.length || listed.length < unlinked.length) && {
      title: "Edges between features",
      draw: (parent) => drawFeatures(parent, ofFeatures, chosen),
    },
    ofMetadata.length && {
      title: "Edges from the metadata: differences, in standard deviations",
      draw: (parent) => drawEffects(parent, ofMetadata, chosen),
    },
    listed.length && {
      title: "With no edge to another variable under these filters",
      draw: (parent) => drawUnlinked(parent, listed, chosen),
    },
  ].filter(Boolean);
}

// It explains only the marks that `svg` has. Returns its width.
function drawLegend(parent, svg) {
  const edgesOf = (marks) => [...svg.querySelectorAll(marks)].map((mark) => network.edges[mark.dataset.edge]);
  const [edges, lines, loops] = ["[data-edge]", ".line", ".loop"].map(edgesOf);
  const y = 8;
  let x = 0;
  const entry = (isUsed, text, markWidth, drawMark) => {
    if (!isUsed) return;
    drawMark();
    addLines(parent, [text], x + markWidth + 5, y);
    x += markWidth + textWidth(text) + 19;
  };
  const line = (d, attributes) => () =>
    addSvg(parent, "path", { d: `M${x},${y}${d}`, stroke: LINE_GREY, "stroke-width": 2, ...attributes });
  for (const [sign, stroke] of Object.entries(network.signColours)) {
    entry(edges.length, sign, 12, line("h12", { stroke, "stroke-width": 8 }));
  }
  const arrow = { "stroke-dasharray": LAGGED_DASHES, "marker-end": "url(#arrow-unsigned)" };
  entry(lines.some((edge) => !edge.lag), "same visit", 24, line("h24"));
  entry(lines.some((edge) => edge.lag), "to the next visit", 32, line("h24", arrow));
  entry(lines.length, "wider: larger", 24, line("l24,-2.5v5z", { fill: LINE_GREY, stroke: "none" }));
  entry(loops.length, "self-edge", 12, () => addLoop(parent, LINE_GREY, x + 6, y));
  entry(edges.some((edge) => !edge.credible), "pale: not credible", 14, line("h14", { opacity: PALE }));
  for (const layer in network.layers) {
    entry(svg.querySelector(`.symbol-${layer}`), layer, 10, () => addSymbol(parent, layer, x + 5, y));
  }
  return x;
}

// The figure without what only the page needs.
function figureAsFile(svg) {
  const copy = svg.cloneNode(true);
  for (const helper of copy.querySelectorAll(".reach")) helper.remove();
  for (const mark of copy.querySelectorAll("[role]")) ["role", "tabindex", "class"].forEach((name) => mark.removeAttribute(name));
  return new XMLSerializer().serializeToString(copy);
}
