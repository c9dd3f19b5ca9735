// The Vega-Lite of the figures in effects.js. Users' text goes only into data, domains and titles.

function effectCharts(data) {
  const { higher, lower, ink } = data.colours;
  const quantity = (field, more) => ({ field, type: "quantitative", ...more });
  const tips = (...fields) => fields.map((field) => ({ field }));
  const written = (value, low, high) => (low === null ? `${value}` : `${value} (${low} to ${high})`);
  const sized = ([value, low, high]) => ({ value, low, high, size: written(value, low, high) });
  const labelExpr = "format(datum.value, datum.value && (abs(datum.value) < 1e-4 || abs(datum.value) >= 1e5) ? '.3~e' : ',~g')";
  const periodsTitle = ({ clock, isTime }) => (isTime ? [clock, "against the first period"] : clock);
  const zeroLine = { data: { values: [{}] }, mark: { type: "rule", color: ink, opacity: 0.5 }, encoding: { x: { datum: 0 } } };

  // Estimates and their intervals, one to a row of the axis `y`.
  function forest(rows, y, title, width) {
    const values = rows.filter((row) => row.value !== null);
    for (const row of values) row.colour = !row.passed ? "#7b8794" : row.value > 0 ? higher : lower;
    const color = { field: "colour", scale: null };
    const x = quantity("value", { title, axis: { tickCount: 4, labelExpr } });
    const fill = { condition: { test: "datum.passed", ...color }, value: "white" };
    const tooltip = tips("name", "size");
    return {
      width,
      height: { step: 18 },
      data: { values },
      layer: [
        zeroLine,
        { mark: { type: "rule", strokeWidth: 1.5 }, encoding: { y, x: { ...x, field: "low" }, x2: { field: "high" }, color } },
        { mark: { type: "point", size: 45, opacity: 1, cursor: "pointer" }, encoding: { y, x, stroke: color, fill, tooltip } },
      ],
    };
  }

  function heatmap(rows, periods, y, clock) {
    const values = rows.flatMap(({ periods: sizes, response, name, passed }) =>
      sizes.map(([place, ...size]) => ({ response, name, passed, period: periods[place], ...sized(size) })),
    );
    // A few vast fold changes, of features that are absent on one side, would blanch the rest.
    const sizes = values.map(({ value }) => Math.abs(value)).sort((a, b) => a - b);
    const limit = Math.max(1, Math.ceil(sizes[Math.floor(0.9 * sizes.length)]));
    const scale = { domain: [-limit, 0, limit], range: [lower, "#f7f7f7", higher], clamp: true, interpolate: "rgb" };
    const legend = { gradientLength: 90, gradientThickness: 10, values: [-limit, 0, limit] };
    const step = Math.max(52, 6.2 * Math.max(...periods.map((period) => period.length)));
    return {
      width: { step },
      height: { step: 18 },
      data: { values },
      encoding: { y, x: { field: "period", title: clock, scale: { domain: periods }, axis: { labelAngle: 0, ticks: false, domain: false } } },
      layer: [
        {
          mark: { type: "rect", stroke: "white", cursor: "pointer" },
          encoding: { color: quantity("value", { title: ["log2 fold", "change"], scale, legend }), tooltip: tips("name", "period", "size") },
        },
        { transform: [{ filter: "datum.passed && datum.low * datum.high > 0" }], mark: { type: "circle", size: 18, color: ink, opacity: 1 } },
      ],
    };
  }

  function featureSizes(comparison, { rows, periods, nPassed }) {
    rows = rows.map((row) => ({ ...row, name: data.labels[row.response] })).sort((a, b) => b.size[0] - a.size[0]);
    const names = { field: "name", title: null, scale: { domain: rows.map((row) => row.name) } };
    const labelled = { ...names, axis: { labelLimit: 320, ticks: false, domain: false } };
    const bare = { ...names, axis: { labels: false, ticks: false, domain: false, grid: true } };
    const hasChange = !comparison.isInteraction && rows.some((row) => row.change[0] !== null);
    const panel = (part, y, title) =>
      forest(rows.map((row) => ({ ...row, ...sized(row[part]) })), y, ["log2 fold change", title], hasChange ? 170 : 280);
    return {
      title: { text: comparison.title, subtitle: nPassed ? "" : "None of these passed its test", limit: 900 },
      spacing: 16,
      hconcat: [
        periods.length && heatmap(rows, periods, labelled, periodsTitle(comparison)),
        panel("size", periods.length ? bare : labelled, comparison.isTime ? "of the steady trend" : "over the study"),
        hasChange && panel("change", bare, comparison.change),
      ].filter(Boolean),
    };
  }

  function metricSizes(comparison, { rows, periods }) {
    const panels = rows.map(({ response, passed, size, change, periods: sizes }) => {
      const parts = [
        [comparison.isTime ? "steady trend" : "whole study", size],
        [comparison.change, change],
        ...sizes.map(([place, ...each]) => [periods[place], each]),
      ];
      const values = parts.map(([name, each]) => ({ name, response, passed, ...sized(each) }));
      const y = { field: "name", sort: null, title: periodsTitle(comparison), axis: { ticks: false, domain: false } };
      const unit = data.units[response];
      const title = { text: data.labels[response], limit: 300, frame: "group" };
      return { title, ...forest(values, y, unit ? `difference (${unit})` : "difference", 180) };
    });
    const shown = panels.filter((panel) => panel.data.values.length);
    const lines = shown.flatMap((_, place) => (place % 3 ? [] : [{ hconcat: shown.slice(place, place + 3) }]));
    return { title: { text: comparison.title, limit: 900, offset: 12 }, vconcat: lines };
  }

  // Logarithmic down to the least value, with a place below it for zero.
  function logAxis(values) {
    const positive = values.filter((value) => value > 0);
    const [least, most] = [Math.min(...positive), Math.max(...positive)];
    const hasZero = positive.length < values.length;
    const [first, last] = [Math.ceil(Math.log10(least)), Math.floor(Math.log10(most))];
    const powers = Array.from({ length: last - first + 1 }, (_, step) => Number(`1e${first + step}`));
    if (!hasZero) return { scale: { type: "log", domain: [least, most] }, ticks: powers.length > 2 ? powers : undefined };
    return { scale: { type: "symlog", constant: least / 3, domain: [0, most] }, ticks: [0, ...(powers.length ? powers : [most])] };
  }

  function curves(comparison, response, all, place, wantsLog) {
    const factor = data.isShare ? 100 : 1;
    const scaled = (value) => (value === null ? null : Number((factor * value).toPrecision(6)));
    // More curves than this hide one another, so only the compared levels are drawn.
    const isCompared = (level) => [comparison.level, comparison.reference].includes(level);
    const isCrowded = all.levels.length > 7 && all.levels.some(isCompared);
    const isShown = all.levels.map((level) => !isCrowded || isCompared(level));
    const labels = JSON.parse(JSON.stringify(all.levels), padBuiltIn);
    const extent = Math.max(...all.time) - Math.min(...all.time) || 1;
    const scatter = (new Set(all.time).size > 6 ? 0.035 : 0.1) * extent;
    const [cells, dots] = [[], []];
    let end = 0;
    all.level.forEach((code, cell) => {
      const own = all.dots[place].slice(end, (end += all.n_dots[cell]));
      if (!isShown[code]) return;
      const [mean, low, high] = ["mean", "lower", "upper"].map((part) => scaled(all[part][place][cell]));
      const [level, time, segment] = [labels[code], all.time[cell], all.segment[cell]];
      const isAlone = all.segment[cell - 1] !== segment && all.segment[cell + 1] !== segment;
      cells.push({ level, time, segment, isAlone, mean, low, high, samples: all.n_samples[cell] });
      // The golden ratio spreads the dots evenly, whatever their number.
      const offset = (dot) => (((0.5 + 0.618 * (dot + code / 2)) % 1) - 0.5) * scatter;
      dots.push(...own.map((value, dot) => ({ level, time: time + offset(dot), value: scaled(value) })));
    });
    const values = [...dots.map((dot) => dot.value), ...cells.map((cell) => cell.mean)];
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const isLog = wantsLog && least >= 0 && most > 0;
    const { scale, ticks } = isLog ? logAxis(values) : { scale: { domain: [data.isMetric ? least : 0, most], nice: true } };
    const unit = data.isMetric ? data.units[response] || data.labels[response] : data.unit + (data.isShare ? " (%)" : "");
    const y = (field) => quantity(field, { title: unit, scale: { ...scale, clamp: true }, axis: { values: ticks, tickCount: ticks ? 20 : 5, labelExpr } });
    const shown = (list) => list.filter((_, code) => isShown[code]);
    const colours = { domain: shown(labels), range: isCrowded ? [lower, higher] : all.colours };
    const band = { y: y("low"), y2: { field: "high" } };
    const alone = cells.filter((cell) => cell.isAlone && cell.low !== null); // no band joins them
    const detail = { field: "segment" };
    return {
      title: { text: data.labels[response], limit: 700, offset: 10 },
      width: 680,
      height: 300,
      data: { values: cells },
      encoding: {
        x: quantity("time", { title: comparison.clock, scale: { zero: false, nice: false, padding: 10 }, axis: { tickCount: 8, grid: false, tickMinStep: extent >= 2 ? 1 : undefined } }),
        color: { field: "level", title: comparison.isTime ? null : comparison.covariate, scale: colours },
      },
      layer: [
        { data: { values: dots }, mark: { type: "circle", size: 16, opacity: 0.4 }, encoding: { y: y("value") } },
        { mark: { type: "area", opacity: 0.13 }, encoding: { ...band, detail } },
        alone.length && { data: { values: alone }, mark: { type: "rule", strokeWidth: 8, opacity: 0.25 }, encoding: band },
        { mark: { type: "line", strokeWidth: 2 }, encoding: { y: y("mean"), detail } },
        { mark: { type: "circle", size: 50, opacity: 1 }, encoding: { y: y("mean"), tooltip: tips("level", "mean", "samples") } },
      ].filter(Boolean),
    };
  }

  return { sizes: data.isMetric ? metricSizes : featureSizes, curves };
}
