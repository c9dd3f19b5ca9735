// The network's nodes and edges, and which of them the controls choose.
const network = JSON.parse(document.getElementById("network-data").textContent);
const networkForm = document.querySelector("#figure-network form");

network.edges.forEach((edge, index) => {
  Object.assign(edge, { index, source: network.nodes[edge.source], target: network.nodes[edge.target] });
});

const endsOf = (edge) => [edge.source, edge.target];
const isSelfEdge = (edge) => edge.source === edge.target;
const edgeTitle = (edge) => `${edge.source.label} ${edge.directed ? "→" : "—"} ${edge.target.label}`;
const signedSize = (size) => (size === null ? "–" : `${size < 0 ? "−" : "+"}${Math.abs(size).toFixed(2)}`);
const referenceOf = (node) => Number(networkForm.elements[`reference-${node.index}`].value);

// An edge's coefficient or, from a categorical source, each level's difference from the reference.
// A size is null where the edge's rows lack one of the two levels.
function edgeSizes({ source, effects, coefficient }) {
  if (!effects) return [{ size: coefficient }];
  const reference = referenceOf(source);
  const difference = (effect) => (effect === null || effects[reference] === null ? null : effect - effects[reference]);
  return effects
    .map((effect, place) => ({ level: source.levels[place], reference: source.levels[reference], size: difference(effect) }))
    .filter((_, place) => place !== reference);
}

const largestSize = (edge) =>
  edgeSizes(edge).reduce((most, { size }) => (Math.abs(size) > Math.abs(most) ? size : most), 0);

// An edge into the phenotype has Cramér's V, which has no sign.
const hasSign = (edge) => edge.target.isFeature;
const sizeInWords = (edge, size) => (hasSign(edge) ? signedSize(size) : `V ${size.toFixed(2)}`);

// The nodes with that name or, failing that, with it in their name or, failing that, whose words
// start with the query's, as "Escherichia coli" does with "E. coli".
function nodesNamed(query) {
  const wordsOf = (text) => text.match(/[\p{L}\p{N}]+/gu) ?? [];
  const text = query.trim().toLowerCase();
  const starts = new RegExp(` ${wordsOf(text).join("\\S* ")}`);
  const tests = [
    (name) => name === text,
    (name) => name.includes(text),
    (name) => wordsOf(text).length > 0 && starts.test(` ${wordsOf(name).join(" ")}`),
  ];
  const matches = tests.map((test) =>
    network.nodes.filter((node) => [node.label, node.name].some((name) => test(name.toLowerCase()))),
  );
  return new Set(matches.find((nodes) => nodes.length));
}

// `links` join different variables. `unlinked` are the nodes to draw although no link reaches them.
function chosenEdges() {
  const choice = new FormData(networkForm);
  const [query, kind, layers] = [choice.get("search").trim(), choice.get("kind"), choice.getAll("layer")];
  const sought = query ? nodesNamed(query) : new Set();
  const hasEvidence = {
    credible: (edge) => edge.credible,
    all: () => true,
    blanket: (edge) => edge.credible && endsOf(edge).every((node) => node.inBlanket),
    consensus: (edge) => edge.consensus,
  }[choice.get("evidence")];
  const edges = network.edges.filter(
    (edge) =>
      hasEvidence(edge) &&
      ["", edge.kind].includes(kind) &&
      (edge.support ?? 1) >= choice.get("support") &&
      endsOf(edge).every((node) => layers.includes(node.layer)) &&
      (!query || endsOf(edge).some((node) => sought.has(node))),
  );
  const links = edges.filter((edge) => !isSelfEdge(edge));
  const selfEdges = new Map(edges.filter(isSelfEdge).map((edge) => [edge.source, edge]));
  const linked = new Set(links.flatMap(endsOf));
  const isWanted = (node) =>
    query ? sought.has(node) : (choice.has("unlinked") && node.isFeature) || (kind === "self" && selfEdges.has(node));
  const unlinked = network.nodes.filter((node) => isWanted(node) && layers.includes(node.layer) && !linked.has(node));
  return { edges, links, selfEdges, unlinked, query, sought };
}
