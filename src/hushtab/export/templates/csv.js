// Reads and writes CSV.
function decoded(buffer) {
  const [first, second] = new Uint8Array(buffer);
  if (first === 0x50 && second === 0x4b && new Uint8Array(buffer)[2] === 3) throw new Error("This is a workbook or a zip file. Save it as CSV.");
  if (first + second === 0xff + 0xfe) return new TextDecoder(first === 0xff ? "utf-16le" : "utf-16be").decode(buffer);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(buffer);
  } catch {
    return new TextDecoder("windows-1252").decode(buffer);
  }
}

// Yields each record that has a cell that is not blank. A quote that opens no well-formed cell is a character.
function* records(text, separator) {
  const cell = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\r\n]*))([${separator}]|\r\n|\r|\n|$)`, "y");
  let cells = [];
  while (cell.lastIndex < text.length || cells.length) {
    const [, quoted, plain, end] = cell.exec(text);
    cells.push(plain ?? quoted.replaceAll('""', '"'));
    if (end === separator) continue;
    if (cells.some((each) => each.trim())) yield cells;
    cells = [];
  }
}

// A spreadsheet would run a text that starts with one of these signs as a formula.
const FORMULA = /^(?:[\t\r]|[\s\0]*[=+@\-\uff1d\uff0b\uff20\uff0d].)/s;
const SIGNED_NUMBER = /^ *[+-](?:[0-9][0-9., ]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?%? *$/i;

function csvLine(values, separator) {
  const fields = values.map((value) => {
    if (typeof value === "number") return separator === ";" ? String(value).replace(".", ",") : String(value);
    const text = FORMULA.test(value ?? "") && !SIGNED_NUMBER.test(value) ? `'${value}` : (value ?? "");
    return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  });
  return fields.join(separator);
}
