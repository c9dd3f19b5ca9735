// The view of features as a graph, laid out by simulated annealing (Davidson and Harel 1996).
// Names never overlap, and the same edges always give the same layout.
const [WIDEST_NAME, LEAST_GAP, AREA_OF_A_NODE] = [210, 12, 11000];
// A layout's cost counts crossings of two edges. A line behind a name is worse: it seems to end there.
const [COST_BEHIND_NAME, COSTLY_LENGTH, COSTLY_GAP] = [5, 130, 18];
// A move takes time in proportion to the graph's size, so a large graph gets fewer.
const [MOVES_OF_A_NODE, MOST_WORK] = [1500, 8e6];
const [FIRST_HEAT, LAST_HEAT] = [4, 0.03];

function drawGraph(parent, links, chosen) {
  const boxes = new Map(inClusterOrder(links.flatMap(endsOf)).map((node) => [node, nodeBox(node, WIDEST_NAME, chosen)]));
  const pairs = new Map(); // two features can have an edge each way, and one at the same visit
  for (const edge of links) {
    const ends = inClusterOrder(endsOf(edge));
    const key = ends.map((node) => node.index).join();
    if (!pairs.has(key)) pairs.set(key, { a: boxes.get(ends[0]), b: boxes.get(ends[1]), edges: [] });
    pairs.get(key).edges.push(edge);
  }
  const size = anneal([...boxes.values()], [...pairs.values()]);
  for (const { a, b, edges } of pairs.values()) {
    edges.forEach((edge, place) => {
      const bend = 22 * (place - (edges.length - 1) / 2);
      const [from, to] = endsOf(edge).map((node) => boxes.get(node));
      addLine(parent, edge, bentPath(from, to, midwayAside(a, b, bend), edge.lag), edge.lag);
    });
  }
  for (const box of boxes.values()) addNode(parent, box, true);
  return size;
}

function midwayAside(a, b, aside) {
  const length = Math.hypot(b.x - a.x, b.y - a.y);
  return { x: (a.x + b.x) / 2 - (aside * (b.y - a.y)) / length, y: (a.y + b.y) / 2 + (aside * (b.x - a.x)) / length };
}

function bentPath(from, to, via, hasArrow) {
  const border = (box, gap) => {
    const [dx, dy] = [via.x - box.x, via.y - box.y];
    const share = Math.min(box.width / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy)) + gap / Math.hypot(dx, dy);
    return { x: box.x + share * dx, y: box.y + share * dy };
  };
  const [start, end] = [border(from, 0), border(to, hasArrow ? ARROW_LENGTH : 0)];
  const control = { x: (start.x + end.x - from.x - to.x) / 2 + via.x, y: (start.y + end.y - from.y - to.y) / 2 + via.y };
  const [p, q, r] = [start, control, end].map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`);
  return `M${p}Q${q} ${r}`;
}

// Gives each box its `x` and `y`, and returns the size of the whole.
function anneal(boxes, pairs) {
  const height = startOnGrid(boxes);
  for (const box of boxes) box.pairs = pairs.filter(({ a, b }) => a === box || b === box);
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647; // Park and Miller's
  const pick = (items) => items[Math.floor(random() * items.length)];
  const within = (value, size, limit) => Math.min(Math.max(value, size / 2), limit - size / 2);
  const nMoves = Math.min(MOVES_OF_A_NODE * boxes.length, MOST_WORK / (boxes.length + pairs.length));
  // With too few moves to cool from a melt, only the last, cool part of the schedule is run.
  const share = nMoves / (MOVES_OF_A_NODE * boxes.length);
  for (let move = 0; move < nMoves; move++) {
    const heat = LAST_HEAT * (FIRST_HEAT / LAST_HEAT) ** (share * (1 - move / nMoves));
    const box = pick(boxes);
    const { x, y } = box;
    const before = layoutCost(box, boxes, pairs, height);
    const anchor = pick(box.pairs)[random() < 0.5 ? "a" : "b"]; // itself or a neighbour
    const reach = anchor === box ? 300 * random() ** 2 : 400;
    box.x = within(anchor.x + reach * (random() - 0.5), box.width, FIGURE_WIDTH - 2);
    box.y = within(anchor.y + reach * (random() - 0.5) * 0.7, box.height, height);
    if (layoutCost(box, boxes, pairs, height) > before - heat * Math.log(random())) Object.assign(box, { x, y });
  }
  const [left, top] = [Math.min(...boxes.map((b) => b.x - b.width / 2)), Math.min(...boxes.map((b) => b.y - b.height / 2))];
  for (const box of boxes) Object.assign(box, { x: Math.round(box.x - left + 1), y: Math.round(box.y - top + 1) });
  return {
    width: Math.max(...boxes.map((box) => box.x + box.width / 2)) + 1,
    height: Math.max(...boxes.map((box) => box.y + box.height / 2)) + 1,
  };
}

// In rows that run to and fro, so that neighbours in the list stay neighbours. Returns the height.
function startOnGrid(boxes) {
  const [widest, tallest] = ["width", "height"].map((size) => Math.max(...boxes.map((box) => box[size])) + LEAST_GAP + 1);
  const nColumns = Math.floor(FIGURE_WIDTH / widest);
  const nRows = Math.ceil(boxes.length / nColumns);
  const height = Math.max(1.5 * nRows * tallest, (boxes.length * AREA_OF_A_NODE) / FIGURE_WIDTH, 300);
  boxes.forEach((box, place) => {
    const [row, column] = [Math.floor(place / nColumns), place % nColumns];
    box.x = ((row % 2 ? nColumns - column - 0.5 : column + 0.5) * FIGURE_WIDTH) / nColumns;
    box.y = ((row + 0.5) * height) / nRows;
  });
  return height;
}

// The part of the layout's cost that depends on where one box is.
function layoutCost(box, boxes, pairs, height) {
  let cost = (box.x / FIGURE_WIDTH - 0.5) ** 2 + (box.y / height - 0.5) ** 2;
  for (const other of boxes) {
    if (other === box) continue;
    const dx = Math.max(Math.abs(box.x - other.x) - (box.width + other.width) / 2, 0);
    const dy = Math.max(Math.abs(box.y - other.y) - (box.height + other.height) / 2, 0);
    if (dx * dx + dy * dy < LEAST_GAP ** 2) return Infinity;
    cost += COSTLY_GAP ** 2 / (dx * dx + dy * dy);
    for (const pair of box.pairs) cost += COST_BEHIND_NAME * passesBehind(pair, other);
  }
  for (const pair of pairs) {
    cost += COST_BEHIND_NAME * passesBehind(pair, box);
    for (const own of box.pairs) cost += straddles(own, pair) && straddles(pair, own);
  }
  for (const { a, b } of box.pairs) cost += ((a.x - b.x) ** 2 + (a.y - b.y) ** 2) / COSTLY_LENGTH ** 2;
  return cost;
}

// Positive on one side of the line from a to b, and negative on the other.
const sideOfLine = ({ a, b }, point) => (b.x - a.x) * (point.y - a.y) - (b.y - a.y) * (point.x - a.x);
const straddles = (pair, line) => sideOfLine(line, pair.a) * sideOfLine(line, pair.b) < 0;

function passesBehind(pair, box) {
  const { a, b } = pair;
  if (a === box || b === box) return false;
  const [dx, dy, width, height] = [Math.abs(a.x - b.x), Math.abs(a.y - b.y), box.width + LEAST_GAP, box.height + LEAST_GAP];
  return (
    Math.abs(a.x + b.x - 2 * box.x) < dx + width &&
    Math.abs(a.y + b.y - 2 * box.y) < dy + height &&
    2 * Math.abs(sideOfLine(pair, box)) < dx * height + dy * width
  );
}
