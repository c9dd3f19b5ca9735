// The parts of the figure that are lists. A metadata column can point at most features, so its
// edges are the rows of a heat map and not lines.
const [WIDEST_LIST_NAME, CELL_WIDTH, WIDEST_CELL, LIST_GAP] = [230, 46, 96, 18];
const DARKEST_SIZE = 1.5; // standard deviations

function drawEffects(parent, edges, chosen) {
  const layerPlace = (edge) => Object.keys(network.layers).indexOf(edge.target.layer);
  const sorted = [...edges].sort((a, b) => layerPlace(a) - layerPlace(b) || largestSize(b) - largestSize(a));
  const boxes = new Map(sorted.map((edge) => [edge, nodeBox(edge.target, WIDEST_LIST_NAME, chosen)]));
  const nameWidth = Math.max(...[...boxes.values()].map((box) => box.width), 150);
  const blocks = inClusterOrder(edges.map((edge) => edge.source)).flatMap((source) =>
    [true, false]
      .map((isSigned) => sorted.filter((edge) => edge.source === source && hasSign(edge) === isSigned))
      .filter((own) => own.length)
      .map((own) => effectsBlock(parent, own, boxes, nameWidth)),
  );
  return flowIntoColumns(blocks);
}

function effectsBlock(parent, edges, boxes, nameWidth) {
  const [{ source }, sizes] = [edges[0], edgeSizes(edges[0])];
  const titles = sizes.map(({ level }) => level ?? (hasSign(edges[0]) ? "per SD" : "Cramér's"));
  const cellWidth = Math.min(Math.max(CELL_WIDTH, ...titles.map((title) => textWidth(title) + 8)), WIDEST_CELL);
  const cells = titles.map((title) => wrappedText(title, cellWidth - 6));
  const against = edges[0].effects ? `, against ${sizes[0].reference}` : "";
  const lines = wrappedText(source.label + against, nameWidth - PADDING, "bold");
  const width = nameWidth + cellWidth * cells.length;
  const height = LINE_HEIGHT * Math.max(lines.length, ...cells.map((cell) => cell.length)) + 14;
  const drawHeading = (x, y) => {
    const middle = y + height / 2 + 2;
    const name = addSvg(parent, "g", { "data-node": source.index, role: "button", "aria-label": source.label });
    addLines(name, lines, x + PADDING, middle, { "font-weight": "bold" });
    cells.forEach((cell, place) => addLines(parent, cell, x + nameWidth + cellWidth * (place + 0.5), middle, { "text-anchor": "middle" }));
    addSvg(parent, "path", { d: `M${x},${y + height - 2}h${width}`, stroke: LINE_GREY, "stroke-width": 0.7 });
  };
  const rows = edges.map((edge) => {
    const box = boxes.get(edge);
    const draw = (x, y) => {
      addListedNode(parent, box, x, y);
      addCells(parent, edge, { x: x + nameWidth, y, width: cellWidth, height: box.height });
    };
    return { height: box.height, draw };
  });
  return { width, heading: { height, draw: drawHeading }, rows };
}

function addCells(parent, edge, { x, y, width, height }) {
  const [group, sizes] = [edgeGroup(parent, edge, "cells"), edgeSizes(edge)];
  sizes.forEach(({ size }, place) => {
    const depth = edge.credible * 0.65 * Math.min(Math.abs(size) / DARKEST_SIZE, 1);
    const fill = { fill: MARK_COLOURS[signOf(edge, size)], "fill-opacity": depth.toFixed(2) };
    addSvg(group, "rect", { x: x + width * place, y, width: width - 1, height: height - 1, ...fill });
    addLines(group, [sizeInWords(edge, size)], x + width * (place + 0.5), y + height / 2, { "text-anchor": "middle" });
  });
  addSvg(group, "rect", { class: "reach", x, y, width: width * sizes.length, height, fill: "transparent", "stroke-width": 3 });
}

function addListedNode(parent, box, x, y) {
  addNode(parent, { ...box, x: x + box.width / 2, y: y + box.height / 2 }, false);
}

function drawUnlinked(parent, nodes, chosen) {
  const boxes = nodes.map((node) => nodeBox(node, WIDEST_LIST_NAME, chosen));
  const rows = boxes.map((box) => ({ height: box.height, draw: (x, y) => addListedNode(parent, box, x, y) }));
  const heading = { height: 0, draw: () => {} };
  return flowIntoColumns([{ width: Math.max(...boxes.map((box) => box.width)), heading, rows }]);
}

// Rows fill columns of about one height. A block that goes on in the next column repeats its heading.
function flowIntoColumns(blocks) {
  const pitch = Math.max(...blocks.map((block) => block.width)) + LIST_GAP;
  const nColumns = Math.max(Math.floor((FIGURE_WIDTH + LIST_GAP) / pitch), 1);
  const total = sumOf(blocks.flatMap(({ heading, rows }) => [heading, ...rows]).map((part) => part.height));
  const share = Math.max(total / nColumns, 8 * LINE_HEIGHT); // a short list stays in one piece
  let [column, y, filled, height] = [0, 0, 0, 0];
  const place = (part) => {
    part.draw(column * pitch, y);
    height = Math.max(height, (y += part.height));
  };
  for (const { heading, rows } of blocks) {
    filled += heading.height;
    rows.forEach((row, index) => {
      const isFull = y > 0 && filled >= share * (column + 1);
      if (isFull) [column, y] = [column + 1, 0];
      if (isFull || index === 0) place(heading);
      place(row);
      filled += row.height;
    });
  }
  return { width: pitch * (column + 1) - LIST_GAP, height };
}
