// The panel with the data behind an edge.
const edgePanel = document.getElementById("edge-detail");
let edgeOpener = null;

const edgeDots = ({ dots }) =>
  dots.sources.flatMap((source, place) => dots.targets[place].map((target) => ({ source, target })));
const twoDigits = (value) => Number(value.toPrecision(2)).toString();

function closeEdge() {
  const hadFocus = edgePanel.contains(document.activeElement);
  edgePanel.hidden = true;
  edgeOpener?.classList.remove("opened");
  if (hadFocus) edgeOpener.focus({ preventScroll: true });
}

// The panel opens on the side away from `opener`, which gets the focus back when it closes.
function openEdge(edge, opener) {
  closeEdge();
  const { left, right } = opener.getBoundingClientRect();
  (edgeOpener = opener).classList.add("opened");
  edgePanel.classList.toggle("on-right", left + right < innerWidth);
  const dots = edgeDots(edge);
  const [plot, download] = [".plot", ".download"].map((part) => edgePanel.querySelector(part));
  edgePanel.querySelector("h3").textContent = edgeTitle(edge);
  edgePanel.querySelector(".evidence").textContent = evidenceInWords(edge);
  edgePanel.querySelector(".about").textContent = dots.length ? dotsInWords(edge, dots) : "";
  plot.hidden = download.hidden = !dots.length;
  edgePanel.hidden = false;
  edgePanel.focus({ preventScroll: true });
  if (!dots.length) return;
  enqueue(async () => {
    const view = await embed(plot, edgeChart(edge, dots));
    download.onclick = async () => saveSvg("edge", await view.toSVG());
  });
}

function evidenceInWords(edge) {
  const sizes = edgeSizes(edge).map(
    ({ level, reference, size }) => sizeInWords(edge, size) + (edge.effects ? ` for “${level}” against “${reference}”` : ""),
  );
  const parts = [
    `${edge.credible ? "Credible" : "Not credible"} (${edge.kind}): ${sizes.join(", ")}`,
    edge.q_value === null ? "not tested" : `q = ${twoDigits(edge.q_value)}`,
    ...(network.hasSupport ? [`support ${Math.round(100 * edge.support)}%`] : []),
  ];
  return `${parts.join("; ")}.`;
}

const isBetweenSubjects = (edge) => edge.kind === "between subjects";

function dotsInWords(edge, dots) {
  const isWithin = network.isWithin && !isBetweenSubjects(edge);
  const number = `${dots.length < edge.dots.total ? `${dots.length} of ` : ""}${edge.dots.total}`;
  const changing = isWithin && edge.effects ? " of the subjects in whom the level changes" : "";
  return [
    `Dots are ${number} ${isBetweenSubjects(edge) ? "subjects" : "visits"}${changing},`,
    edge.directed
      ? `after allowing for ${network.isWithin ? "time and " : ""}any other edges into the target.`
      : "less what each feature's own past and other edges explain.",
    network.blurredNote,
    edge.effects ? "The bars are the network's estimates." : "The line has the network's coefficient as its slope.",
    isWithin && isSelfEdge(edge)
      ? "Subtracting each subject's own mean tilts the dots downwards, the more so with few visits. The line is corrected for that bias, and the dots are not."
      : "",
  ].join(" ");
}

function axisTitle(edge, end) {
  const node = edge[end];
  if (end === "source" && edge.effects) return wrappedText(node.label, 300);
  const when = edge.lag ? (end === "source" ? "previous visit, " : "this visit, ") : "";
  const within = network.isWithin ? "SD within subjects" : "SD";
  const unit = !edge.directed ? "unexplained part, SD" : isBetweenSubjects(edge) ? "SD between subjects" : within;
  return [...wrappedText(node.label, end === "source" ? 300 : 220), when + unit];
}

function edgeChart(edge, dots) {
  const mean = (values) => sumOf(values) / values.length;
  const centre = mean(dots.map((dot) => dot.target));
  const axis = (field) => ({ field, type: "quantitative", title: axisTitle(edge, field) });
  const table = (rows) => ({ values: JSON.parse(JSON.stringify(rows), padBuiltIn) });
  const mark = { type: "circle", size: 16, opacity: Math.min(0.7, 0.2 + 60 / dots.length), color: LINE_GREY };
  const chart = { width: 280, height: 210 };
  if (!edge.effects) {
    const middle = mean(dots.map((dot) => dot.source));
    const ends = [dots[0], dots.at(-1)].map(({ source }) => ({ source, target: centre + edge.coefficient * (source - middle) }));
    const line = { data: table(ends), mark: { type: "line", color: MARK_COLOURS[signOf(edge)], strokeWidth: 2.5 } };
    return { ...chart, encoding: { x: axis("source"), y: axis("target") }, layer: [{ data: table(dots), mark }, line] };
  }
  // The network gives only differences between levels, so the bars are centred on the dots.
  const effectOf = (level) => edge.effects[edge.source.levels.indexOf(level)];
  const offset = centre - mean(dots.map((dot) => effectOf(dot.source)));
  const bars = edge.dots.sources.map((source) => ({ source, target: effectOf(source) + offset, jitter: 0.5 }));
  const jittered = dots.map((dot, place) => ({ ...dot, jitter: (place * 0.618) % 1 }));
  return {
    ...chart,
    encoding: {
      x: { ...axis("source"), type: "nominal", sort: null, axis: { labelAngle: bars.length > 4 ? -45 : 0 } },
      y: axis("target"),
      xOffset: { field: "jitter", type: "quantitative" },
    },
    layer: [
      { data: table(jittered), mark },
      { data: table(bars), mark: { type: "tick", thickness: 3, size: Math.min(60, 220 / bars.length), color: NAME_INK } },
    ],
  };
}

edgePanel.querySelector("button").onclick = closeEdge;
for (const type of ["input", "reset"]) networkForm.addEventListener(type, closeEdge);
document.addEventListener("keydown", (event) => event.key === "Escape" && closeEdge());
