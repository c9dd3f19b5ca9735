// Draws each figure when it is first shown. The body is aria-busy while any is being drawn.

// Vega keeps labels in plain objects, where "constructor" and its kin would find built-in methods.
const padBuiltIn = (_, value) => (typeof value === "string" && value in {} ? `${value} ` : value);
const readJson = (script) => JSON.parse(script.textContent, padBuiltIn);

const shared = readJson(document.getElementById("shared-data"));
const drawn = new Map(); // figure -> promise of its Vega view
let queue = Promise.resolve();
let waiting = 0;

// One job at a time, with a pause between them in which the browser paints.
function enqueue(job) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(() => new Promise((resume) => setTimeout(resume)))
    .then(job)
    .catch(console.error)
    .finally(() => (document.body.ariaBusy = --waiting > 0));
  return queue;
}

function save(filename, blob) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = filename;
  link.click();
}

const saveSvg = (name, text) => save(`${name}.svg`, new Blob([text], { type: "image/svg+xml" }));

// At view.qiime2.org only a service worker has the files, and Chromium bypasses it for a download link.
async function fetchAndSave(event) {
  event.preventDefault();
  const link = event.currentTarget;
  const response = await fetch(link.href);
  if (response.ok) save(link.download, await response.blob());
  else alert(`${link.download} could not be downloaded. Open the report again.`);
}

// From a folder nothing can be fetched, and Chromium shows a linked text file in place of the page.
function saveText(event) {
  event.preventDefault();
  save(event.currentTarget.download, new Blob([event.currentTarget.dataset.text]));
}

// The data of page.py's `data_script`. A script can be loaded from a folder, where fetch is refused.
const loaded = new Map();
function load(name) {
  const loading = (resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: `${name}.js` });
    script.onload = () => resolve(script.data);
    script.onerror = () => (loaded.delete(name), reject(new Error(`${name}.js could not be loaded.`)));
    document.head.append(script);
  };
  if (!loaded.has(name)) loaded.set(name, new Promise(loading));
  return loaded.get(name);
}

// Whether a text has every word of a search. "E. coli" finds Escherichia coli.
function matcher(search) {
  const words = search.toLowerCase().split(/[\s_]+/).map((word) => word.replace(/\.$/, ""));
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

// Fills a figure's table from its search box and its headings, and returns the function that does so.
// Each of `rows()` has its `text`, a key for each column (null if blank), and makes its `element()`.
function searchAndSort(figure, rows, most = Infinity) {
  const [search, status] = ["input[type=search]", "[role=status]"].map((part) => figure.querySelector(part));
  const byText = new Intl.Collator("en", { numeric: true }).compare;
  const fill = () => {
    const [all, matches] = [rows(), matcher(search?.value ?? "")];
    const found = all.filter((row) => matches(row.text));
    const heading = figure.querySelector("th[aria-sort]");
    if (heading) {
      const sign = heading.ariaSort === "ascending" ? 1 : -1;
      found.sort((first, second) => {
        const [a, b] = [first.keys[heading.cellIndex], second.keys[heading.cellIndex]];
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (typeof a === "number" ? a - b : byText(a, b));
      });
    }
    figure.querySelector("tbody").replaceChildren(...found.slice(0, most).map((row) => row.element()));
    if (!status) return;
    const count = (n) => n.toLocaleString("en");
    if (!found.length && search.value) status.textContent = `No row has “${search.value}”.`;
    else if (found.length > most) status.textContent = `The first ${count(most)} of ${count(found.length)} rows.`;
    else status.textContent = found.length < all.length ? `${count(found.length)} of ${count(all.length)} rows.` : "";
  };
  const sort = ({ target, type, key }) => {
    const heading = target.closest("th");
    if (!heading || (type === "keydown" && key !== "Enter")) return;
    const order = heading.ariaSort === "ascending" ? "descending" : "ascending";
    for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
    fill();
  };
  Object.assign(figure.querySelector("thead"), { onclick: sort, onkeydown: sort });
  if (search) search.oninput = fill;
  return fill;
}

function columnValues(place) {
  const { values, codes, runs } = shared.columns[place];
  return codes?.flatMap((code, run) => Array(runs?.[run] ?? 1).fill(values[code] ?? null)) ?? values;
}

function chosenRows(places, chosen) {
  const columns = Object.entries(places).map(([field, place]) => [field, columnValues(place)]);
  const filters = columns.filter(([field]) => chosen.has(field));
  return [...columns[0][1].keys()]
    .filter((row) => filters.every(([field, values]) => `${values[row]}` === chosen.get(field)))
    .map((row) => Object.fromEntries(columns.map(([field, values]) => [field, values[row]])));
}

// Each menu offers the values that occur together with the choices before it.
function fillMenus(figure, datasets) {
  const chosen = new Map();
  for (const menu of figure.querySelectorAll(".controls select")) {
    const rows = Object.values(datasets)
      .filter((places) => menu.name in places)
      .flatMap((places) => chosenRows(places, chosen));
    const values = [...new Set(rows.map((row) => `${row[menu.name]}`))];
    const previous = menu.value;
    menu.replaceChildren(...values.map((value) => new Option(value, value, false, value === previous)));
    chosen.set(menu.name, menu.value);
  }
  return chosen;
}

async function draw(figure) {
  const { spec, datasets } = readJson(figure.querySelector("script"));
  const chosen = fillMenus(figure, datasets);
  spec.datasets ??= {};
  for (const [name, places] of Object.entries(datasets)) spec.datasets[name] = chosenRows(places, chosen);
  return embed(figure.querySelector(".chart"), spec);
}

async function embed(holder, spec) {
  const options = { config: shared.theme, actions: false, renderer: "svg", defaultStyle: false };
  return (await vegaEmbed(holder, spec, options)).view;
}

function redraw(figure) {
  const previous = drawn.get(figure);
  drawn.set(figure, enqueue(async () => ((await previous)?.finalize(), draw(figure))));
}

function drawShown() {
  for (const figure of document.querySelectorAll("figure.vega")) {
    if (!drawn.has(figure) && !figure.closest("[hidden], details:not([open])")) redraw(figure);
  }
}

for (const figure of document.querySelectorAll("figure.vega")) {
  figure.querySelector(".controls")?.addEventListener("change", () => redraw(figure));
  figure.querySelector(".download").onclick = () => {
    drawShown(); // a fold tells of its opening only later
    drawn.get(figure).then(async (view) => saveSvg(figure.dataset.name, await view.toSVG()));
  };
}
for (const figure of document.querySelectorAll("figure.table")) {
  const headings = [...figure.querySelectorAll("th")];
  const ranks = headings.map((heading) => ((heading.tabIndex = 0), JSON.parse(heading.dataset.ranks ?? null)));
  const rows = [...figure.querySelector("tbody").rows].map((row, place) => {
    const texts = [...row.cells].map((cell) => cell.textContent);
    const keys = texts.map((text, column) => (ranks[column]?.[place] ?? text) || null);
    return { text: texts.join(" "), keys, element: () => row };
  });
  searchAndSort(figure, () => rows);
}
for (const link of document.querySelectorAll("a[download]")) {
  if (location.protocol !== "file:") link.onclick = fetchAndSave;
  else if (link.dataset.text) link.onclick = saveText;
}
for (const choice of document.querySelectorAll(".choice")) {
  const menu = choice.querySelector("select");
  menu.onchange = () => {
    const options = choice.querySelectorAll(":scope > .option");
    options.forEach((option, place) => (option.hidden = place !== menu.selectedIndex));
    drawShown();
  };
}
for (const details of document.querySelectorAll("details")) details.ontoggle = drawShown;
for (const quotation of document.querySelectorAll(".quotation")) {
  // The newer clipboard API is refused inside the frames that show visualizations.
  quotation.querySelector("button").onclick = () => {
    getSelection().selectAllChildren(quotation.querySelector("blockquote"));
    document.execCommand("copy");
  };
}
enqueue(drawShown);
