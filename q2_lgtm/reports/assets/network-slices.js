// The two-slice view: a row for each feature, at the previous visit and at this one.
const [WIDEST_ROW_NAME, SLICE_GAP, SYMBOL_GAP, LANE_WIDTH] = [450, 220, 7, 18];

function drawSlices(parent, links, chosen) {
  const nodes = inClusterOrder([...links.flatMap(endsOf), ...chosen.unlinked.filter((node) => node.isFeature)]);
  const withoutLoops = { ...chosen, selfEdges: new Map() };
  const boxes = new Map(nodes.map((node) => [node, nodeBox(node, WIDEST_ROW_NAME, withoutLoops, false)]));
  const before = Math.max(...[...boxes.values()].map((box) => box.width), 40) + SYMBOL_GAP;
  const now = before + SLICE_GAP;
  let height = 20;
  for (const box of boxes.values()) {
    Object.assign(box, { x: before - SYMBOL_GAP - box.width / 2, y: height + box.height / 2 });
    height += box.height;
    addSvg(parent, "path", { d: `M${before},${box.y}H${now}`, stroke: "#e4e8ec" });
    addNode(parent, box, false);
    for (const x of [before, now]) addSymbol(parent, box.node.layer, x, box.y);
  }
  addLines(parent, ["Previous visit"], before, 8, { "text-anchor": "middle" });
  addLines(parent, ["This visit"], now, 8, { "text-anchor": "middle" });

  const rowsOf = (edge) => endsOf(edge).map((node) => boxes.get(node).y);
  const lanes = arcLanes(links.filter((edge) => !edge.lag), rowsOf);
  const [firstLane, nLanes] = [now + 30, Math.max(...lanes.values(), 0) + 1];
  const laneWidth = Math.min(LANE_WIDTH, (FIGURE_WIDTH - firstLane) / nLanes);
  for (const edge of [...links, ...nodes.flatMap((node) => chosen.selfEdges.get(node) ?? [])]) {
    const [from, to] = rowsOf(edge);
    const gap = SYMBOL_GAP + ARROW_LENGTH * edge.directed;
    // A cubic curve reaches three quarters of the way to its control points.
    const control = now + SYMBOL_GAP + (firstLane + laneWidth * lanes.get(edge) - now - SYMBOL_GAP) / 0.75;
    const d = edge.lag
      ? `M${before + SYMBOL_GAP},${from}${levelCurve(before + SYMBOL_GAP, from, now - gap, to)}`
      : `M${now + SYMBOL_GAP},${from}C${control},${from} ${control},${to} ${now + gap},${to}`;
    addLine(parent, edge, d, edge.directed);
  }
  return { width: firstLane + laneWidth * nLanes, height };
}

// An arc reaches one lane further out than the shorter arcs beside it.
function arcLanes(edges, rowsOf) {
  const arcs = edges.map((edge) => ({ edge, top: Math.min(...rowsOf(edge)), bottom: Math.max(...rowsOf(edge)) }));
  arcs.sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
  arcs.forEach((arc, place) => {
    const beside = arcs.slice(0, place).filter((other) => other.top < arc.bottom && arc.top < other.bottom);
    arc.lane = Math.max(-1, ...beside.map((other) => other.lane)) + 1;
  });
  return new Map(arcs.map(({ edge, lane }) => [edge, lane]));
}
