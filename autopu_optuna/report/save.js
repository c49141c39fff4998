"use strict";
// Downloads are made in the page, so nothing is fetched.
function saveFile(name, type, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
}

function saveCsv(name, table) {
  // As in our other files, an apostrophe keeps a spreadsheet from running a cell as a formula.
  const guarded = (text) =>
    /^-\d+(\.\d+)?(e[-+]?\d+)?$/.test(text) ? text : text.replace(/^(?=[=+\-@\t\r])/, "'");
  const cell = (value) =>
    typeof value === "string" ? `"${guarded(value).replaceAll('"', '""')}"` : value;
  const lines = table.map((cells) => `${cells.map(cell).join(",")}\r\n`);
  saveFile(name, "text/csv", `\ufeff${lines.join("")}`);
}
