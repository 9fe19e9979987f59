// The page. Names, levels and cells reach it only as text nodes and values, never as markup.
const OUTPUT = MODEL.output, COLUMNS = MODEL.columns;
const MOST_DRIVERS = 8, MOST_OPTIONS = 200, MOST_SUGGESTIONS = 2000, ROWS_AT_ONCE = 2000, LARGEST_FILE = 200e6;
const byId = (id) => document.getElementById(id);
const figure = (value, digits = 3) =>
  value.toLocaleString("en", Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
const percent = (share) => (share < 0.001 ? "under 0.1%" : share > 0.999 ? "over 99.9%" : `${(100 * share).toFixed(1)}%`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const day = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 10);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addField(label, control, hint) {
  control.id = `field-${byId("fields").children.length}`;
  const note = element("small", { id: `${control.id}-note` }, hint);
  control.setAttribute("aria-describedby", note.id);
  byId("fields").append(element("div", {}, element("label", { htmlFor: control.id }, label), control, note));
  const remark = (text, isInvalid = false) => {
    Object.assign(note, { textContent: text ?? hint, className: text ? "odd" : "" });
    control.setAttribute("aria-invalid", isInvalid);
  };
  return { control, remark };
}

function fieldFor(column) {
  if (column.type === "date") return addField(column.name, element("input", { type: "date" }), `${day(column.min)} to ${day(column.max)}`);
  if (column.type === "number") {
    const unit = column.unit === "time" ? " seconds" : column.unit ? ` ${column.unit}` : "";
    const control = element("input", { inputMode: column.min < 0 ? "text" : "decimal" }); // a phone's keypad has no minus
    return addField(column.name, control, `${figure(column.min, 6)} to ${figure(column.max, 6)}${unit}`);
  }
  const options = column.levels.slice(0, MOST_SUGGESTIONS).map((level) => new Option(level, level));
  if (!column.buckets && options.length <= MOST_OPTIONS) return addField(column.name, element("select", {}, new Option("", ""), ...options), "");
  const field = addField(column.name, element("input"), "Choose from the list, or type a value");
  field.control.after(element("datalist", { id: `${field.control.id}-list` }, ...options));
  field.control.setAttribute("list", `${field.control.id}-list`);
  return field;
}

const FIELDS = COLUMNS.map(fieldFor);
const EXPOSURE = OUTPUT.exposure && addField(OUTPUT.exposure, element("input", { inputMode: "decimal", defaultValue: "1" }), "The exposure");
const lastTime = OUTPUT.type === "survival" && OUTPUT.times.at(-1);
const firstTimes = lastTime && (OUTPUT.at.map(({ name }) => name).join(", ") || String(Number((lastTime / 2).toPrecision(1))));
const TIMES = lastTime && addField("Risk by these times", element("input", { defaultValue: firstTimes }), `As \u201c${MODEL.target}\u201d counts time, with commas between`);

// What is odd about a value that could be read, or null.
function oddity(column, value, bin) {
  if (column.type !== "category") {
    if (bin === missingBin(column)) return value === null ? null : "taken as missing";
    return value < column.min ? "below the range, so taken as its lowest" : value > column.max ? "above the range, so taken as its highest" : null;
  }
  if (bin === missingBin(column)) return BLANK.has(tidy(value).toLowerCase()) ? null : "an unknown level, taken as missing";
  if (bin >= column.levels.length) return "an unlisted level, grouped with others";
  return column.unseen.includes(bin) ? "a level that the model knows little of" : null;
}

// The times that were typed, or null if they cannot be read.
function readTimes() {
  if (!TIMES) return [];
  const at = TIMES.control.value.split(",").map(tidy).filter(Boolean).map((name) => ({ name, time: valueOf(name, "number") }));
  const areValid = at.every(({ time }) => Number.isFinite(time) && time >= 0), isLate = at.some(({ time }) => time > 1.1 * lastTime);
  const late = `Few were followed past ${figure(lastTime)}. Later risks assume the same hazard.`;
  TIMES.remark(areValid ? (isLate ? late : null) : "Type numbers from 0 up, with commas between", !areValid);
  return areValid ? at : null;
}

// A typed value's bin, or undefined if it cannot be read.
function readField({ control, remark }, j) {
  const column = COLUMNS[j], value = valueOf(control.value, column.type);
  if (value === undefined || control.validity.badInput || (value === null && control.value.trim())) {
    return void remark(column.type === "date" ? "Give a whole date, or leave it blank" : "Type a plain number, or leave it blank", true);
  }
  const bin = binOf(value, j), odd = oddity(column, value, bin);
  remark(odd && odd[0].toUpperCase() + odd.slice(1));
  return bin;
}

// The headline, what it means, other rows, and how to read a change in the raw predictions.
function describe(outputs) {
  const values = outputs.map(([, value]) => value), linear = (effect) => OUTPUT.scale * effect[0];
  if (OUTPUT.type === "class") {
    const shares = values.slice(1), isPair = shares.length === 2, shown = isPair ? 1 : shares.indexOf(Math.max(...shares));
    const others = (logits) => logits.filter((_, k) => k !== shown).reduce((sum, each) => sum + each) / (logits.length - 1);
    return {
      headline: percent(shares[shown]),
      meaning: `chance that ${MODEL.target} is ${OUTPUT.classes[shown]}`,
      rows: isPair ? [] : OUTPUT.classes.map((label, k) => [label, percent(shares[k])]),
      ratioOf: `the odds of ${OUTPUT.classes[shown]}${isPair ? "" : " against the average other class"}`,
      change: (effect) => logitsOf(effect)[shown] - others(logitsOf(effect)),
    };
  }
  if (OUTPUT.type === "mean") {
    const rows = OUTPUT.exposure ? [[`Rate for one unit of ${OUTPUT.exposure}`, figure(values[1])]] : [];
    return { headline: figure(values[0], 4), meaning: `expected ${MODEL.target}`, rows, ratioOf: OUTPUT.link === "log" && "the prediction", change: linear };
  }
  const risks = outputs.slice(1).map(([name, risk]) => [`by ${name.slice("risk_at_".length)} (${MODEL.target})`, percent(risk)]);
  const ratio = figure(Math.exp(values[0])), rows = risks.slice(1).map(([when, risk]) => [`Risk ${when}`, risk]);
  if (!risks.length) return { headline: `\u00d7 ${ratio}`, meaning: "the hazard of a typical case", rows, ratioOf: "the hazard", change: linear };
  rows.push(["Hazard ratio against a typical case", ratio]);
  return { headline: risks[0][1], meaning: `risk of \u201c${OUTPUT.event}\u201d ${risks[0][0]}`, rows, ratioOf: "the hazard", change: linear };
}

const tableOf = (rows) => element("table", {}, element("tbody", {}, ...rows));
const rowOf = (label, text, ...more) =>
  element("tr", {}, element("th", { scope: "row" }, ...label), ...more, element("td", { className: "number" }, text));

function showDrivers(bins, { ratioOf, change }) {
  const parts = new Map();
  for (const term of MODEL.terms) {
    const columns = [...new Set(term.columns)].sort((a, b) => a - b), key = columns.length > 2 ? "many" : columns.join();
    parts.set(key, { columns, size: (parts.get(key)?.size ?? 0) + change(effectOf(term, bins)) });
  }
  const ranked = [...parts.values()].sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
  const drivers = ranked.slice(0, MOST_DRIVERS).map(({ columns, size }) => {
    if (columns.length > 2) return { size, label: ["Patterns across several columns"] };
    const typed = columns.length > 1 ? "together" : FIELDS[columns[0]].control.value.trim() || "not known";
    return { size, label: [columns.map((j) => COLUMNS[j].name).join(" and "), element("small", {}, typed)] };
  });
  const rest = ranked.slice(MOST_DRIVERS);
  if (rest.length) drivers.push({ size: rest.reduce((sum, { size }) => sum + size, 0), label: ["Everything else"] });
  const reach = Math.max(...drivers.map(({ size }) => Math.abs(size)), ratioOf ? Math.LN2 : Number.MIN_VALUE);
  const rows = drivers.map(({ size, label }) => {
    const bar = element("span", { className: size > 0 ? "up" : "down" }), width = (50 * Math.abs(size)) / reach;
    Object.assign(bar.style, { width: `${width}%`, marginLeft: `${size > 0 ? 50 : 50 - width}%` });
    const text = ratioOf ? `\u00d7 ${figure(Math.exp(size))}` : `${size < 0 ? "\u2212" : "+"} ${figure(Math.abs(size))}`;
    return rowOf(label, text, element("td", { className: "bar" }, bar));
  });
  const how = `Each line ${ratioOf ? `multiplies ${ratioOf}` : "adds to the prediction"}, from the model's starting point. These are associations, not causes.`;
  byId("drivers").replaceChildren(element("h3", {}, "What drove it"), tableOf(rows), element("p", { className: "note" }, how));
}

function showCase() {
  const bins = FIELDS.map(readField), at = readTimes(), exposure = EXPOSURE ? valueOf(EXPOSURE.control.value, "number") : 1;
  const hasExposure = Number.isFinite(exposure) && exposure >= 0, blanks = FIELDS.filter(({ control }) => !control.value.trim()).length;
  if (EXPOSURE) EXPOSURE.remark(hasExposure ? null : "Type a number from 0 up", !hasExposure);
  const isValid = !bins.includes(undefined) && at && hasExposure;
  if (!isValid || blanks === FIELDS.length) {
    byId("answer").replaceChildren(element("p", {}, isValid ? "Fill in a case to see its prediction." : "Correct the marked field to see a prediction."));
    byId("drivers").replaceChildren();
    byId("summary").hidden = true;
    return;
  }
  const told = describe(outputsOf(rawOf(bins), exposure, at));
  const lines = [element("p", {}, element("strong", {}, told.headline), " ", told.meaning)];
  if (told.rows.length) lines.push(tableOf(told.rows.map(([label, text]) => rowOf([label], text))));
  if (blanks) lines.push(element("p", { className: "note" }, `With ${blanks} of ${counted(FIELDS.length, "field")} left blank.`));
  byId("answer").replaceChildren(...lines);
  Object.assign(byId("summary"), { hidden: false, textContent: `${told.headline} ${told.meaning}` });
  showDrivers(bins, told);
}

let nextExample = 0;
function showExample() {
  const examples = MODEL.tests.slice(0, -4); // the last ones are extreme
  const { input } = examples[nextExample++ % examples.length];
  FIELDS.forEach(({ control }, j) => (control.value = input[COLUMNS[j].name] ?? ""));
  showCase();
}

// A column's place in a header: by its name, or else by the one name that differs only in case and spaces.
function placeOf(header, name) {
  for (const spelt of [tidy, (text) => tidy(text).toLowerCase()]) {
    const places = header.flatMap((each, place) => (spelt(each) === spelt(name) ? [place] : []));
    if (places.length > 1) throw new Error(`The file has two columns called ${name}. Remove one.`);
    if (places.length) return places[0];
  }
  return -1;
}

function layoutOf(text) {
  const layouts = [",", ";", "\t", "|"].map((separator) => {
    const header = records(text, separator).next().value ?? [];
    const places = COLUMNS.map(({ name }) => placeOf(header, name));
    return { separator, header, places, absent: COLUMNS.filter((_, j) => places[j] < 0) };
  });
  const best = layouts.sort((a, b) => a.absent.length - b.absent.length)[0];
  if (best.absent.length) throw new Error(`The file's first row lacks these columns: ${best.absent.map(({ name }) => name).join(", ")}.`);
  return best;
}

async function scoreFile(file, onProgress) {
  if (file.size > LARGEST_FILE) throw new Error("The file is over 200 MB. Split it.");
  const text = decoded(await file.arrayBuffer()), { separator, header, places } = layoutOf(text), at = readTimes();
  if (!at) throw new Error("Correct the times above first.");
  const exposurePlace = OUTPUT.exposure ? placeOf(header, OUTPUT.exposure) : -1, rows = records(text, separator);
  const names = outputsOf(INTERCEPT, 1, at).map(([name]) => name), notes = new Map(), own = [], results = [];
  const note = (words) => notes.set(words, { count: (notes.get(words)?.count ?? 0) + 1, first: notes.get(words)?.first ?? own.length });
  const predicted = (cells) => {
    if (cells.slice(header.length).some((cell) => cell.trim())) return void note("more cells than the header, so NO PREDICTION");
    if (cells.length < header.length) note("fewer cells than the header; the last are taken as missing");
    const read = (place, { name, type }) => {
      const cell = cells[place] ?? "", value = valueOf(cell, type, separator === ";");
      if (value === undefined) note(`${name} is not ${type === "date" ? "a date such as 2024-01-31" : "a plain number"}, so NO PREDICTION`);
      if (value === null && !BLANK.has(tidy(cell).toLowerCase())) note(`${name} is a word, taken as missing`);
      return value;
    };
    const values = COLUMNS.map((column, j) => read(places[j], column));
    const exposure = exposurePlace < 0 ? 1 : read(exposurePlace, { name: OUTPUT.exposure, type: "number" });
    if (values.includes(undefined) || exposure === undefined) return undefined;
    if (OUTPUT.exposure && exposurePlace < 0) note(`no column ${OUTPUT.exposure}, so the exposure is taken as 1`);
    if (exposure === null || exposure < 0) note(`${OUTPUT.exposure} is blank or negative, so there is only a rate`);
    const bins = values.map(binOf);
    for (const [j, column] of COLUMNS.entries()) {
      const odd = oddity(column, values[j], bins[j]);
      if (odd) note(`${column.name} is ${odd}`);
    }
    return outputsOf(rawOf(bins), exposure, at).map(([, value]) => value);
  };
  rows.next();
  let skipped = 0;
  for (const cells of rows) {
    own.push(csvLine(header.map((_, place) => cells[place]), separator));
    const values = predicted(cells);
    skipped += !values;
    results.push(csvLine(values ?? names.map(() => null), separator) || '""');
    if (own.length % ROWS_AT_ONCE === 0) await onProgress(own.length);
  }
  const ownHeader = csvLine(header.map((name) => (names.includes(name) ? `${name} (given)` : name)), separator);
  return { name: file.name, separator, notes, skipped, own: [ownHeader, ...own], results: [csvLine(names, separator), ...results] };
}

let scored = null, turn = 0;
async function openFile() {
  const [file] = byId("file").files, mine = ++turn, report = (...children) => byId("report").replaceChildren(...children);
  byId("saving").hidden = true;
  report();
  if (!file) return;
  try {
    const found = await scoreFile(file, async (rows) => {
      if (mine !== turn) throw new Error("Another file was opened.");
      report(element("p", {}, `Predicting: ${counted(rows, "row")} so far.`));
      await new Promise((resume) => setTimeout(resume));
    });
    if (mine !== turn) return;
    scored = found;
    const { notes, skipped, results } = found, rows = results.length - 1;
    const lines = [...notes].map(([words, { count, first }]) => element("li", {}, `In ${counted(count, "row")} (first in row ${first}): ${words}.`));
    const heading = element("p", {}, `Predicted ${skipped ? `${(rows - skipped).toLocaleString("en")} of ` : ""}${counted(rows, "row")}.`);
    report(element("div", { className: `callout ${skipped ? "bad" : notes.size ? "warn" : "good"}` }, heading, element("ul", {}, ...lines)));
    byId("saving").hidden = rows === skipped;
  } catch (error) {
    if (mine === turn) report(element("p", { className: "callout bad" }, error.message));
  }
}

function saveFile() {
  const { name, separator, own, results } = scored;
  const lines = byId("copy").checked ? results.map((line, row) => own[row] + separator + line) : results;
  // Without the byte order mark, Excel would not read it as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" }));
  element("a", { href, download: `${name.replace(/\.[^.]*$/, "")}-predictions.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("form").addEventListener("input", showCase);
byId("form").addEventListener("submit", (event) => event.preventDefault());
byId("example").addEventListener("click", showExample);
byId("clear").addEventListener("click", () => {
  byId("form").reset();
  showCase();
});
byId("file").addEventListener("change", openFile);
byId("save").addEventListener("click", saveFile);
if (TIMES) TIMES.control.addEventListener("change", openFile);
byId("fault").hidden = passesTests();
byId("check").textContent = `${counted(MODEL.tests.length, "invented test case")} ${byId("fault").hidden ? "gave" : "DID NOT give"} hushtab's results in this browser.`;
showCase();
