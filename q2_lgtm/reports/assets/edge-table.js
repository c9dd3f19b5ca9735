// The table of the edges that the figure's controls choose.
const edgeTable = document.getElementById("table-edges");
const edgeSearch = edgeTable.querySelector("input");

const sizesInCell = (edge) =>
  edgeSizes(edge).map(({ level, size }) => `${edge.effects ? `${level} ` : ""}${sizeInWords(edge, size)}`).join("\n");
const sourceInCell = (edge) => edge.source.label + (edge.effects ? `, against ${edgeSizes(edge)[0].reference}` : "");

// A column is sorted by its `value`, and shows that unless it has a way to `write` it.
const EDGE_COLUMNS = [
  { title: "From", value: sourceInCell },
  { title: "To", value: (edge) => edge.target.label },
  { title: "Kind", value: (edge) => edge.kind },
  { title: "Coefficient", value: largestSize, write: (_, edge) => sizesInCell(edge) },
  ...(network.hasSupport ? [{ title: "Support", value: (edge) => edge.support, write: (share) => `${Math.round(100 * share)}%` }] : []),
  { title: "Log Bayes factor", value: (edge) => edge.log_bayes_factor, write: (log) => log.toFixed(1).replace("-", "−") },
  { title: "q", value: (edge) => edge.q_value, write: (q) => (q < 1e-4 ? q.toExponential(1) : twoDigits(q)) },
  { title: "Credible", value: (edge) => (edge.credible ? "yes" : "no") },
  { title: "Rows", value: (edge) => edge.n_rows, write: String },
];

const byEvidence = (a, b) =>
  b.credible - a.credible || isSelfEdge(a) - isSelfEdge(b) || a.q_value - b.q_value || b.log_bayes_factor - a.log_bayes_factor;

function sortedEdges(edges) {
  const heading = edgeTable.querySelector("[aria-sort]");
  if (!heading) return edges.sort(byEvidence);
  const { value, write } = EDGE_COLUMNS[heading.cellIndex];
  const direction = heading.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  const byValue = (a, b) => (write ? value(a) - value(b) : value(a).localeCompare(value(b), "en", { numeric: true }));
  return edges.sort((a, b) => direction * byValue(a, b) || byEvidence(a, b));
}

function addButton(cell, text, onclick) {
  cell.append(Object.assign(document.createElement("button"), { type: "button", textContent: text, onclick }));
}

function edgeRow(edge) {
  const row = document.createElement("tr");
  EDGE_COLUMNS.forEach(({ value, write }, place) => {
    const [cell, content] = [row.insertCell(), value(edge)];
    cell.className = write ? "number" : place < 2 ? "name" : "";
    if (place === 0) addButton(cell, content, (event) => openEdge(edge, event.target));
    else if (content !== null) cell.textContent = write ? write(content, edge) : content;
  });
  return row;
}

function drawEdgeTable() {
  const query = edgeSearch.value.trim();
  const sought = query ? nodesNamed(query) : null;
  const edges = chosenEdges().edges.filter((edge) => !sought || endsOf(edge).some((node) => sought.has(node)));
  const body = edgeTable.querySelector("tbody");
  body.replaceChildren(...sortedEdges(edges).map(edgeRow));
  shareOneTabStop(body, "button");
  const nSelf = edges.filter(isSelfEdge).length;
  edgeTable.querySelector("output").value =
    sought?.size === 0
      ? `No such name: “${query}”.`
      : `Edges between different variables: ${edges.length - nSelf}. Self-edges: ${nSelf}.`;
}

function sortBy(heading) {
  const order = heading.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
  edgeTable.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  drawEdgeTable();
}

for (const { title, write } of EDGE_COLUMNS) {
  const heading = edgeTable.querySelector("tr").appendChild(document.createElement("th"));
  heading.className = write ? "number" : "";
  addButton(heading, title, () => sortBy(heading));
}
edgeSearch.oninput = drawEdgeTable;
networkForm.addEventListener("reset", () => {
  edgeSearch.value = "";
  edgeTable.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
});
followControls(drawEdgeTable);
