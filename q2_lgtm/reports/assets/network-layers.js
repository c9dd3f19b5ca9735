// The view with a column for each layer: a layered drawing, ordered by barycentres (Sugiyama 1981).
const [COLUMN_GAP, ARC_ROOM, BOX_GAP, PORT_GAP] = [130, 70, 5, 5];
const BARYCENTRE_SWEEPS = 12;

// Each view draws into `parent`, and returns the width and height that it took.
function drawLayers(parent, links, chosen) {
  const nodes = inClusterOrder(links.flatMap(endsOf));
  const layers = Object.keys(network.layers).filter((layer) => nodes.some((node) => node.layer === layer));
  const columnOf = (node) => layers.indexOf(node.layer);
  const arcRoom = (column) => (links.some((edge) => endsOf(edge).every((end) => columnOf(end) === column)) ? ARC_ROOM : 1);
  const [leftRoom, rightRoom] = [arcRoom(0), layers.length > 1 ? arcRoom(layers.length - 1) : 1];
  const room = FIGURE_WIDTH - leftRoom - rightRoom - COLUMN_GAP * (layers.length - 1);
  const columns = boxesThatFit(layers.map((layer) => nodes.filter((node) => node.layer === layer)), room, chosen);
  const boxes = new Map(columns.flat().map((box) => [box.node, box]));

  // An edge that skips a column passes through a slot of its own there.
  const routes = links.map((edge) => {
    const stops = endsOf(edge).map((node) => boxes.get(node));
    if (Math.abs(columnOf(edge.source) - columnOf(edge.target)) === 2) {
      stops.splice(1, 0, { height: 1 });
      columns[1].push(stops[1]);
    }
    return stops.slice(1).map((to, place) => ({ from: stops[place], to }));
  });
  let left = leftRoom;
  columns.forEach((column, place) => {
    const width = Math.max(...column.map((box) => box.width ?? 0));
    for (const box of column) Object.assign(box, { width, x: left + width / 2, column: place, ports: [] });
    addLines(parent, [layers[place][0].toUpperCase() + layers[place].slice(1)], left + width / 2, 8, { "text-anchor": "middle" });
    left += width + COLUMN_GAP;
  });
  routes.flat().forEach(addPorts);
  const height = stackColumns(columns, 20);

  links.forEach((edge, place) => addLine(parent, edge, routePath(routes[place], edge.lag), edge.lag));
  for (const box of boxes.values()) addNode(parent, box, true);
  return { width: left - COLUMN_GAP + rightRoom, height };
}

// Only the widest columns' names are wrapped, and no more than they must be.
function boxesThatFit(columns, room, chosen) {
  const boxesOf = (most) => columns.map((nodes) => nodes.map((node) => nodeBox(node, most, chosen, false)));
  const widths = boxesOf(room).map((boxes) => Math.max(...boxes.map((box) => box.width)));
  let most = room;
  while (sumOf(widths.map((width) => Math.min(width, most))) > room) most -= 1;
  return boxesOf(most);
}

// A port is where a step meets a box, on its left (side -1) or right. Arcs within a column go outwards.
function addPorts(step) {
  const across = Math.sign(step.to.column - step.from.column);
  const outwards = step.from.column === 0 ? -1 : 1;
  step.start = { box: step.from, other: step.to, side: across || outwards };
  step.end = { box: step.to, other: step.from, side: -across || outwards };
  for (const port of [step.start, step.end]) port.box.ports.push(port);
}

// Gives each box and port its `y`, and returns the lowest.
function stackColumns(columns, top) {
  const portsOn = (box, side) => box.ports.filter((port) => port.side === side);
  for (const box of columns.flat()) {
    box.height = Math.max(box.height, ...[-1, 1].map((side) => PORT_GAP * portsOn(box, side).length));
  }
  const bottom = top + Math.max(...columns.map((boxes) => sumOf(boxes.map((box) => box.height + BOX_GAP))));
  for (const boxes of columns) boxes.forEach((box, row) => (box.y = top + ((bottom - top) * (row + 0.5)) / boxes.length));
  for (let sweep = 0; sweep < BARYCENTRE_SWEEPS; sweep++) {
    for (const boxes of columns) {
      const wishes = boxes.map((box) => sumOf(box.ports.map((port) => port.other.y)) / box.ports.length);
      boxes.forEach((box, row) => (box.y = wishes[row]));
      spreadOut(boxes.sort((a, b) => a.y - b.y), top, bottom);
    }
  }
  for (const box of columns.flat()) {
    for (const ports of [-1, 1].map((side) => portsOn(box, side).sort((a, b) => a.other.y - b.other.y))) {
      ports.forEach((port, place) => (port.y = box.y + box.height * ((place + 0.5) / ports.length - 0.5)));
    }
  }
  return bottom;
}

// Moves sorted boxes apart: to the mean of where pushing them down and pushing them up leave them.
function spreadOut(boxes, top, bottom) {
  const heights = boxes.map((box) => box.height + BOX_GAP);
  const slack = bottom - top - sumOf(heights);
  let filled = top;
  const packed = heights.map((height) => (filled += height) - height / 2);
  const shifts = boxes.map((box, row) => Math.min(Math.max(box.y - packed[row], 0), slack));
  const [down, up] = [[...shifts], [...shifts]];
  for (let row = 1; row < boxes.length; row++) down[row] = Math.max(down[row], down[row - 1]);
  for (let row = boxes.length - 2; row >= 0; row--) up[row] = Math.min(up[row], up[row + 1]);
  boxes.forEach((box, row) => (box.y = Math.round(packed[row] + (down[row] + up[row]) / 2)));
}

function routePath(steps, hasArrow) {
  const xOf = ({ box, side }, gap = 0) => box.x + side * (box.width / 2 + gap);
  const parts = steps.map(({ start, end }, place) => {
    const [x0, x1] = [xOf(start), xOf(end, hasArrow && place === steps.length - 1 ? ARROW_LENGTH : 0)];
    const begin = `${place ? "L" : "M"}${x0},${start.y}`;
    if (start.side !== end.side) return begin + levelCurve(x0, start.y, x1, end.y);
    const span = Math.abs(end.y - start.y);
    const bulge = x1 + start.side * (14 + (ARC_ROOM - 8) * (span / (span + 150)));
    return `${begin}C${bulge},${start.y} ${bulge},${end.y} ${x1},${end.y}`;
  });
  return parts.join("");
}
