// The panel with the data behind an edge of network.js.
const detail = document.getElementById("edge-detail");
detail.querySelector("button").onclick = () => (detail.hidden = true);

const edgeRows = ({ dots }) =>
  dots.sources.flatMap((source, place) => dots.targets[place].map((target) => ({ source, target })));

async function showEdge(edge) {
  const rows = edgeRows(edge);
  const isLevel = edge.kind === "subject level";
  const digits = (value) => Number(value.toPrecision(2));
  detail.hidden = false;
  detail.querySelector("h3").textContent = title(edge);
  detail.querySelector("p").textContent = [
    `${edge.credible ? "Credible" : "Not credible"} ${edge.kind} edge`,
    `coefficient ${digits(edge.coefficient)}${edge.reference ? ` for “${edge.level}” against “${edge.reference}”` : ""}`,
    edge.q_value === null ? "not tested" : `q = ${digits(edge.q_value)}`,
    hasSupport && `support ${Math.round(100 * edge.support)}%`,
  ].filter(Boolean).join(", ") +
    `. Dots are ${rows.length < edge.dots.total ? `${rows.length} of ` : ""}${edge.dots.total}` +
    ` ${isLevel ? "subjects" : "visits"}. ${blurredNote}` +
    " The coefficient allows for the target's other parents; this plot does not.";
  const unit = isLevel ? "subject's mean, in SD" : isWithin ? "SD from the subject's mean" : "SD";
  const axis = (field, when) => ({
    field,
    type: "quantitative",
    title: [shortened(edge[field].label, 220), edge[field].isFeature ? when + unit : ""],
  });
  const [x, y] = [axis("source", edge.lag ? "previous visit, " : ""), axis("target", "")];
  const isGrouped = typeof rows[0]?.source === "string";
  const dots = { type: "circle", size: 16, opacity: Math.min(0.7, 0.2 + 60 / rows.length), color: MUTED };
  const summary = { color: signColours[edge.sign] };
  const layer = isGrouped
    ? [
        { mark: dots, encoding: { xOffset: { field: "jitter", type: "quantitative" } } },
        { mark: { type: "tick", thickness: 3, size: 36, ...summary }, encoding: { y: { ...y, aggregate: "mean" }, xOffset: { datum: 0.5, type: "quantitative" } } },
      ]
    : [
        { mark: dots },
        { mark: { type: "line", ...summary }, transform: [{ regression: "target", on: "source" }] },
      ];
  const spec = {
    width: 290,
    height: 210,
    data: { values: JSON.parse(JSON.stringify(rows), padBuiltIn) },
    transform: [{ window: [{ op: "row_number", as: "row" }] }, { calculate: "datum.row * 0.618 % 1", as: "jitter" }],
    encoding: { x: isGrouped ? { ...x, type: "nominal", axis: { labelAngle: 0 } } : { ...x, scale: { zero: false } }, y },
    layer,
  };
  const view = await embed(detail.querySelector("div"), spec);
  detail.querySelector(".download").onclick = async () => saveSvg("edge", await view.toSVG());
}
