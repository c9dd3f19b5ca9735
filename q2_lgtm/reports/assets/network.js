// The network's controls, and what the pointer and the keyboard do in its figure.
const networkFigure = document.getElementById("figure-network");
const networkChart = networkFigure.querySelector(".chart");
const MARKS = "[data-node], [data-edge]";

// In the words and counts of the findings.
function statusInWords({ links, selfEdges, unlinked, query, sought }) {
  const count = (number) => number.toLocaleString("en");
  if (query && !sought.size) return `No such name: “${query}” is none of the network's ${count(network.nodes.length)} variables.`;
  const nSelf = network.edges.filter(isSelfEdge).length;
  const drawn = new Set([...links.flatMap(endsOf), ...unlinked]);
  const nHidden = [...selfEdges.keys()].filter((node) => !drawn.has(node)).length;
  const nCredible = links.filter((edge) => edge.credible).length;
  const credible = nCredible < links.length ? `, ${count(nCredible)} of them credible` : "";
  const hidden = nHidden ? `, ${count(nHidden)} of them only in the table` : "";
  return [
    `Showing ${count(links.length)} of the ${count(network.edges.length - nSelf)} learnt edges between different variables${credible}.`,
    `Self-edges: ${count(selfEdges.size)} of ${count(nSelf)}${hidden}.`,
    document.getElementById(`about-${networkForm.elements.evidence.value}`)?.textContent ?? "",
  ].join(" ");
}

function drawNetwork() {
  const { view, least, support } = networkForm.elements;
  const chosen = chosenEdges();
  drawNetworkFigure(networkChart, view.value, chosen);
  shareOneTabStop(networkChart, MARKS);
  least.value = `${Math.round(100 * support.value)}%`;
  networkFigure.querySelector("[role=status]").textContent = statusInWords(chosen);
  networkFigure.querySelector(".download").hidden = !networkChart.firstChild;
}

// Calls `redraw` now and after each change of the controls, but once for changes that come in a rush.
function followControls(redraw) {
  let isDue = false;
  const request = () => {
    if (!isDue) enqueue(() => ((isDue = false), redraw()));
    isDue = true;
  };
  for (const type of ["input", "reset"]) networkForm.addEventListener(type, request);
  request();
}

// Tab stops once at `holder`, and the arrow keys move among its hundreds of items.
function shareOneTabStop(holder, selector) {
  const items = [...holder.querySelectorAll(selector)];
  const stopAt = (chosen) => items.forEach((item) => (item.tabIndex = item === chosen ? 0 : -1));
  stopAt(items[0]);
  holder.onkeydown = (event) => {
    const at = items.indexOf(event.target);
    const places = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: -1 };
    if (at < 0 || !(event.key in places)) return;
    event.preventDefault();
    const next = items.at(places[event.key] % items.length);
    stopAt(next);
    next.focus();
  };
}

const pointsAlong = new WeakMap();

function distanceFromLine(path, event) {
  if (!pointsAlong.has(path)) {
    const length = Math.ceil(path.getTotalLength());
    pointsAlong.set(path, Array.from({ length }, (_, step) => path.getPointAtLength(step)));
  }
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(path.getScreenCTM().inverse());
  return Math.min(...pointsAlong.get(path).map((point) => Math.hypot(point.x - x, point.y - y)));
}

// Where several lines are within reach, the pointer means the nearest, and not the one on top.
function markAt(event) {
  const mark = event.target.closest(MARKS);
  if (!mark?.matches(".line")) return mark;
  const lines = document.elementsFromPoint(event.clientX, event.clientY).filter((each) => each.matches("path.reach"));
  if (lines.length < 2) return mark;
  const distances = lines.map((line) => distanceFromLine(line, event));
  return lines[distances.indexOf(Math.min(...distances))].parentNode;
}

function activateMark(mark) {
  if (mark?.dataset.edge) openEdge(network.edges[mark.dataset.edge], mark);
  if (!mark?.dataset.node) return;
  const [node, { search }] = [network.nodes[mark.dataset.node], networkForm.elements];
  search.value = search.value === node.label ? "" : node.label;
  networkForm.dispatchEvent(new Event("input"));
  enqueue(() => {
    networkChart.querySelector(`[data-node="${node.index}"]`)?.focus({ preventScroll: true });
    networkFigure.scrollIntoView();
  });
}

function pointAt(mark) {
  const node = network.nodes[mark?.dataset.node];
  networkChart.title = mark?.dataset.edge ? mark.getAttribute("aria-label") : "";
  for (const each of networkChart.querySelectorAll("[data-edge]")) {
    each.classList.toggle("pointed", each === mark);
    each.classList.toggle("faded", Boolean(node) && !endsOf(network.edges[each.dataset.edge]).includes(node));
  }
}

networkChart.onclick = (event) => activateMark(markAt(event));
networkChart.onpointermove = (event) => pointAt(markAt(event));
networkChart.onpointerleave = () => pointAt(null);
networkChart.addEventListener("keydown", (event) => {
  if (!["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  activateMark(event.target.closest(MARKS));
});
networkForm.onsubmit = (event) => event.preventDefault();
networkFigure.querySelector(".download").onclick = () => saveSvg("network", figureAsFile(networkChart.firstChild));

// The figure starts with something in it, and Reset comes back to that.
{
  const credible = network.edges.filter((edge) => edge.credible);
  const first = credible.length ? credible : network.edges;
  networkForm.querySelector("[value=all]").defaultSelected = !credible.length;
  networkForm.elements.unlinked.defaultChecked = first.every(isSelfEdge);
}
followControls(drawNetwork);
