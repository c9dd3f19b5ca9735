// The section of reports/features/section.py: menus, and the text, figures and table that they choose.

function showEffects(root) {
  const data = readJson(document.getElementById(`${root.id}-data`));
  const charts = effectCharts(data);
  const [sizes, curves, table] = root.querySelectorAll("figure");
  const menu = (name) => root.querySelector(`select[name=${name}]`);
  const status = (figure, text) => (figure.querySelector("[role=status]").textContent = text);
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const count = (n) => n.toLocaleString("en");
  const comparison = () => data.comparisons[menu("comparison").selectedIndex];
  const rank = () => menu("rank").selectedIndex;
  const finder = curves.querySelector("input");
  const everywhere = table.querySelector("input[type=checkbox]");
  let response = null; // the one whose curves the reader asked for
  let results;

  const views = new Map();
  async function drawIn(figure, spec, name) {
    views.get(figure)?.finalize();
    const [holder, button] = [figure.querySelector(".chart"), figure.querySelector(".download")];
    button.hidden = !spec;
    if (!spec) return holder.replaceChildren();
    const view = await embed(holder, spec);
    views.set(figure, view);
    const filename = name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 100);
    button.onclick = () => enqueue(async () => saveSvg(filename, await views.get(figure).toSVG()));
    return view;
  }

  async function showSizes() {
    const tested = comparison().ranks[rank()];
    root.querySelector(".compared").textContent = tested.compared;
    // The findings are markup, in which users' text is already escaped.
    root.querySelector(".findings").replaceChildren(...tested.findings.map((innerHTML) => make("li", { innerHTML })));
    const nouns = data.nouns[rank()][1];
    if (tested.nPassed > tested.rows.length) status(sizes, `The leading ${tested.rows.length} of the ${count(tested.nPassed)} ${nouns} that passed.`);
    else status(sizes, tested.nPassed || data.isMetric ? "" : `No ${data.nouns[rank()][0]} passed: these came nearest.`);
    sizes.hidden = (!tested.nTested && !data.isMetric) || tested.rows.every((row) => row.size[0] === null);
    const view = await drawIn(sizes, !sizes.hidden && charts.sizes(comparison(), tested), `${nouns} ${comparison().title}`);
    view?.addEventListener("click", (_, item) => item?.datum?.response >= 0 && pick(item.datum.response));
  }

  // The menu of names: those of this rank that match the search.
  function listResponses() {
    const matches = matcher(finder.value);
    const isListed = (place) => data.ranks[place] === rank() && matches(`${data.labels[place]} ${results.ids[place]}`);
    const places = [...data.labels.keys()].filter(isListed).sort((a, b) => data.labels[a].localeCompare(data.labels[b]));
    const leader = comparison().ranks[rank()].rows[0].response;
    const chosen = [response, leader].find((place) => places.includes(place));
    menu("response").replaceChildren(...places.map((place) => new Option(data.labels[place], place, false, place === chosen)));
  }

  async function showCurves() {
    listResponses();
    if (!menu("response").value) {
      status(curves, `No tested ${data.nouns[rank()][0]} has “${finder.value}” in its name.`);
      return drawIn(curves, null);
    }
    const shown = Number(menu("response").value);
    const start = data.scripts.findLast((first) => first <= shown);
    const all = (await load(`${data.key}-curves-${start}`))[comparison().curves];
    const [nDots, nSamples] = [all.n_dots, all.n_samples].map((counts) => counts.reduce((sum, n) => sum + n, 0));
    const remarks = [
      !nSamples && "Too few samples to draw.",
      nDots < nSamples && `${count(nDots)} of ${count(nSamples)} values are drawn, at even steps of rank.`,
      comparison().isEvent && "Subjects without the event are not drawn.",
    ];
    status(curves, remarks.filter(Boolean).join(" "));
    const spec = nSamples && charts.curves(comparison(), shown, all, shown - start, menu("axis").value === "logarithmic");
    await drawIn(curves, spec, `${data.labels[shown]} ${comparison().covariate}`);
  }

  function pick(place, inComparison = menu("comparison").selectedIndex) {
    const hasMoved = inComparison !== menu("comparison").selectedIndex || data.ranks[place] !== rank();
    [response, finder.value] = [place, ""];
    [menu("comparison").selectedIndex, menu("rank").selectedIndex] = [inComparison, data.ranks[place]];
    enqueue(hasMoved ? showAll : showCurves).then(() => curves.scrollIntoView({ block: "nearest" }));
  }

  const written = (value, digits = 3) => {
    if (Math.abs(value) >= 1000 && Math.abs(value) < 1e5) return count(Number(value.toPrecision(digits))).replace("-", "−");
    const isExtreme = value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e5);
    return (isExtreme ? value.toExponential(1) : `${Number(value.toPrecision(digits))}`).replaceAll("-", "−");
  };

  function textColumn(title, key) {
    return { title, key, cell: (row) => make("td", { textContent: key(row) }) };
  }

  // A number, with its interval if three fields are given. An interaction has no pair of plain means.
  function numberColumn(title, fields, factor = 1, digits = 3) {
    const isBlank = (row) => fields[0].endsWith("mean") && data.comparisons[results.comparison[row]].isInteraction;
    const key = (row) => (isBlank(row) ? null : results[fields[0]][row]);
    const text = (row) => {
      const [value, ...ends] = fields.map((field) => results[field][row]).filter((each) => each !== null);
      const interval = ends.map((end) => written(factor * end, 2)).join(" to ");
      return key(row) === null ? "" : written(factor * value, digits) + (interval && ` (${interval})`);
    };
    return { title, key, isNumber: true, cell: (row) => make("td", { className: "number", textContent: text(row) }) };
  }

  function tableColumns() {
    const [factor, ci] = [data.isShare ? 100 : 1, `${data.coverage} CI`];
    const folds = ["log2_fold_change", "lower", "upper"];
    const differences = ["difference", "difference_lower", "difference_upper"];
    const percent = data.isShare ? " (%)" : "";
    const name = (row) => data.labels[results.response[row]];
    const nameCell = (row) => {
      const [cell, onclick] = [make("td"), () => pick(results.response[row], results.comparison[row])];
      cell.append(make("button", { type: "button", textContent: name(row), onclick }));
      return cell;
    };
    return [
      { title: "Name", key: name, cell: nameCell },
      everywhere.checked && data.nouns[1] && textColumn("Rank", (row) => data.nouns[data.ranks[results.response[row]]][0]),
      everywhere.checked && textColumn("Comparison", (row) => data.comparisons[results.comparison[row]].title),
      data.isMetric && textColumn("Unit", (row) => data.units[results.response[row]]),
      numberColumn("q", ["q_value"], 1, 2),
      !data.isMetric && numberColumn(`log2 fold change (${ci})`, folds, 1, 2),
      numberColumn(`Difference${data.isShare ? " in points" : ""} (${ci})`, differences, factor, 2),
      numberColumn(`Plain mean${percent}`, ["mean"], factor),
      numberColumn(`Reference's mean${percent}`, ["reference_mean"], factor),
      numberColumn("Presence in points", ["prevalence_difference"], 100, 2),
      numberColumn("q of change", ["change_q_value"], 1, 2),
      numberColumn(`Size of change${data.isMetric ? "" : ", log2"} (${ci})`, (data.isMetric ? differences : folds).map((field) => `change_${field}`), 1, 2),
      !data.isMetric && numberColumn(`Size of change${data.isShare ? " in points" : ""} (${ci})`, differences.map((field) => `change_${field}`), factor, 2),
      numberColumn("p at baseline", ["baseline_p_value"], 1, 2),
      textColumn("Why untested", (row) => results.untested[row]),
    ].filter(Boolean);
  }

  let tableRows = [];
  const fillTable = searchAndSort(table, () => tableRows, 200);
  function showTable() {
    const isChosen = (row) => results.comparison[row] === menu("comparison").selectedIndex && data.ranks[results.response[row]] === rank();
    const rows = [...results.response.keys()].filter((row) => everywhere.checked || isChosen(row));
    const columns = tableColumns().filter((column) => rows.some((row) => column.key(row) !== null));
    const headings = columns.map(({ title, isNumber }) => make("th", { textContent: title, tabIndex: 0, className: isNumber ? "number" : "" }));
    table.querySelector("thead tr").replaceChildren(...headings);
    tableRows = rows.map((row) => {
      const keys = columns.map((column) => column.key(row));
      const element = () => {
        const line = make("tr", { className: results.passed[row] ? "passed" : "" });
        line.append(...columns.map((column) => column.cell(row)));
        return line;
      };
      return { keys, element, text: [results.ids[results.response[row]], ...keys.filter((key) => typeof key === "string")].join(" ") };
    });
    fillTable();
    table.querySelectorAll("a.download").forEach((link, place) => {
      link.download = comparison().files[place];
      link.href = encodeURIComponent(link.download);
    });
  }

  async function showAll() {
    await showSizes();
    results = await load(`${data.key}-results`);
    await showCurves();
    showTable();
  }

  root.querySelector(".controls").onchange = () => enqueue(showAll);
  menu("axis").onchange = finder.oninput = () => enqueue(showCurves);
  menu("response").onchange = () => ((response = Number(menu("response").value)), enqueue(showCurves));
  everywhere.onchange = () => enqueue(showTable);
  enqueue(showAll);
}

document.querySelectorAll(".effects").forEach(showEffects);
