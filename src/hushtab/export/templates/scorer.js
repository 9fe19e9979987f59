// Scores a row with the model in the element "model". A value is a number, a text, or null if it is missing.
const MODEL = JSON.parse(document.getElementById("model").textContent);
const BLANK = new Set(MODEL.blank);
const NUMERAL = /^(?:[+]|(-))?0*([1-9][0-9]*|0)(?:([.][0-9]*[1-9])0*|[.]0*)?$/;
const range = (count) => Array.from({ length: count }, (_, k) => k);
const clip = (value, low, high) => Math.min(Math.max(value, low), high);
const aroundCircle = (wave) => range(256).map((phase) => Math.round(256 * wave((phase * Math.PI) / 128)));
const COSINES = aroundCircle(Math.cos), SINES = aroundCircle(Math.sin);
const LEVELS = MODEL.columns.map((column) => new Map((column.levels ?? []).map((level, bin) => [level, bin])));
const PRIMES = range(312).filter((n) => range(n).filter((k) => n % (k + 1) === 0).length === 2);
const fractionBits = (root) => Math.floor((root % 1) * 2 ** 32);
const ROUND_CONSTANTS = PRIMES.map((prime) => fractionBits(Math.cbrt(prime)));

// The first 64 bits of the key's SHA-256 (FIPS 180-4), modulo the buckets. crypto.subtle is absent over http.
function bucketOf(key, buckets) {
  const bytes = new TextEncoder().encode(key), padded = new Uint8Array((bytes.length + 72) & ~63);
  const view = new DataView(padded.buffer), turn = (word, by) => (word >>> by) | (word << (32 - by));
  padded.set([...bytes, 128]);
  view.setUint32(padded.length - 4, 8 * bytes.length);
  let hash = PRIMES.slice(0, 8).map((prime) => fractionBits(Math.sqrt(prime)));
  for (let start = 0; start < padded.length; start += 64) {
    const w = range(16).map((t) => view.getUint32(start + 4 * t));
    let [a, b, c, d, e, f, g, h] = hash;
    for (let t = 0; t < 64; t++) {
      if (t >= 16) {
        const x = w[t - 15], y = w[t - 2];
        w[t] = (w[t - 16] + (turn(x, 7) ^ turn(x, 18) ^ (x >>> 3)) + w[t - 7] + (turn(y, 17) ^ turn(y, 19) ^ (y >>> 10))) | 0;
      }
      const first = h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + (g ^ (e & (f ^ g))) + ROUND_CONSTANTS[t] + w[t];
      const second = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (c & (a ^ b)));
      [a, b, c, d, e, f, g, h] = [(first + second) | 0, a, b, c, (d + first) | 0, e, f, g];
    }
    hash = [a, b, c, d, e, f, g, h].map((word, k) => (word + hash[k]) >>> 0);
  }
  return ((hash[0] % buckets) * (2 ** 32 % buckets) + hash[1]) % buckets;
}

const tidy = (text) => text.replace(/[\u00ad\u200b\u200e\u200f\u2060\ufeff]/g, "").replace(/\s+/g, " ").trim().normalize();

function missingBin(column) {
  return column.type === "category" ? column.levels.length + column.buckets : column.edges.length + 1;
}

function binOf(value, j) {
  const column = MODEL.columns[j];
  if (value === null) return missingBin(column);
  if (column.type !== "category") {
    if (!Number.isFinite(value) || column.missing.includes(value)) return missingBin(column);
    const above = column.edges.findIndex((edge) => value < edge);
    return above < 0 ? column.edges.length : above;
  }
  const text = LEVELS[j].has(value) ? value : tidy(value);
  if (LEVELS[j].has(text)) return LEVELS[j].get(text);
  const key = Array.from(text, (letter) => column.folds[letter] ?? letter).join("").toLowerCase().replace(NUMERAL, "$1$2$3");
  if (Object.hasOwn(column.keys, key)) return column.keys[key];
  return column.buckets && !BLANK.has(key) ? column.levels.length + bucketOf(key, column.buckets) : missingBin(column);
}

// Adding and subtracting this rounds ties to even, which Math.round does not.
const ROUNDER = 3 * 2 ** 51;
const bounded = (effect) => (clip(effect, -8, 8) * 1024 + ROUNDER - ROUNDER) / 1024;

function summedRows(tables, bins) {
  const total = tables[0][bins[0]].slice();
  for (let k = 1; k < tables.length; k++) {
    const row = tables[k][bins[k]];
    for (let place = 0; place < row.length; place++) total[place] += row[place];
  }
  return total;
}

// What a term adds to each raw prediction.
function effectOf(term, allBins) {
  const bins = term.columns.map((j) => allBins[j]);
  if (term.type === "main") return term.values[bins[0]].map((value) => value / 2 ** 24);
  if (term.type === "product") {
    const feature = Math.floor((term.first[bins[0]] * term.second[bins[1]] + 128) / 256);
    return term.weights.map((weight) => (weight * feature) / 2 ** 24);
  }
  if (term.type === "histogram") {
    const cells = summedRows(term.offsets, bins).map((total) => (total % 65536) % term.size);
    const means = term.sums.map((sums) => cells.reduce((sum, cell, g) => sum + sums[g][cell], 0) / 1024 / cells.length);
    const curvature = Math.max(means.pop(), 0) + term.floor;
    const gain = (term.prior * curvature) / (curvature + term.noise + term.prior * curvature * curvature);
    return means.map((mean) => bounded(term.weight * gain * mean));
  }
  const phases = summedRows(term.phases, bins).map((total) => total % 256);
  const wave = (k) => (sum, phase, f) => sum + COSINES[phase] * term.cosine[f][k] + SINES[phase] * term.sine[f][k];
  return MODEL.intercept.map((_, k) => bounded(phases.reduce(wave(k), 0) / 2 ** 24));
}

const INTERCEPT = MODEL.intercept.map((value) => value / 2 ** 24);
const added = (one, other) => one.map((value, k) => value + other[k]);
const rawOf = (bins) => MODEL.terms.reduce((raw, term) => added(raw, effectOf(term, bins)), INTERCEPT);
const logitsOf = (raw) => (raw.length === 1 ? [-raw[0], raw[0]] : raw);

// The output columns, as pairs of a name and a value. `at` lists times as {name, time}.
function outputsOf(raw, exposure, at) {
  const output = MODEL.output;
  if (output.type === "class") {
    const logits = logitsOf(raw), top = Math.max(...logits), odds = logits.map((logit) => Math.exp(logit - top));
    const total = odds.reduce((sum, each) => sum + each);
    const shares = output.classes.map((label, k) => [`proba_${label}`, odds[k] / total]);
    return [["prediction", output.classes[logits.indexOf(top)]], ...shares];
  }
  const linear = output.offset + output.scale * raw[0];
  if (output.type === "mean") {
    const mean = clip(output.link === "log" ? Math.exp(Math.min(linear, 700)) : linear, output.low, output.high);
    if (output.exposure === null) return [["prediction", mean]];
    return [["prediction", Number.isFinite(exposure) && exposure >= 0 ? mean * exposure : null], ["rate", mean]];
  }
  const { times, hazards } = output;
  const risks = at.map(({ name, time }) => {
    const k = times.slice(1, -1).filter((knot) => knot < time).length;
    const hazard = hazards[k] + ((hazards[k + 1] - hazards[k]) / (times[k + 1] - times[k])) * (time - times[k]);
    return [`risk_at_${name}`, 1 - Math.exp(-hazard * Math.exp(Math.min(linear, 50)))];
  });
  return [["risk_score", linear], ...risks];
}

// A cell's value. Text with no digit, such as "refused", is missing. Other text must read whole, or the result
// is undefined: `predict` might read "70 kg" or "1,234", and to call it missing would be silently wrong.
function valueOf(cell, type, decimalComma = false) {
  if (type === "category") return cell;
  const text = tidy(cell);
  if (!/\p{Nd}/u.test(text) || BLANK.has(text.toLowerCase())) {
    return type === "number" && /^(true|false)$/i.test(text) ? Number(/^t/i.test(text)) : null;
  }
  if (type === "date") {
    const found = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.\d+)?(Z|[+-]\d\d:\d\d)?)?$/.exec(text);
    const moment = found ? Date.parse(`${found[1]}T${found[2] ?? "00:00"}${found[3] ?? "Z"}`) : NaN;
    return Number.isNaN(moment) || !new Date(found[1]).toISOString().startsWith(found[1]) ? undefined : moment / 1000;
  }
  const mayBeThousands = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text);
  if (mayBeThousands && text.includes(decimalComma ? "." : ",")) return undefined;
  const pointed = text.replace(",", ".");
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(pointed) ? Number(pointed) : undefined;
}

function passesTests() {
  const read = (value, type) => (value === null ? null : valueOf(String(value), type));
  return MODEL.tests.every(({ input, output }) => {
    const bins = MODEL.columns.map((column, j) => binOf(read(input[column.name], column.type), j));
    return outputsOf(rawOf(bins), input[MODEL.output.exposure], MODEL.output.at).every(([name, found]) =>
      typeof found === "number" ? Math.abs(found - output[name]) <= 1e-6 * Math.max(1, Math.abs(found)) : found === output[name],
    );
  });
}
