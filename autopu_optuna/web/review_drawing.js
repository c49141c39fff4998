// Turn the server's JSON into elements. Every cell, name and note goes in as a text node.

const SHOWN_VALUES = 40;
const LONGEST_LEAD = 250;
const LONGEST_NARROW_VALUE = 40;
const SHORT_TIME = { dateStyle: "medium", timeStyle: "short" };

export const $ = (id) => document.getElementById(id);
export const word = (result) => (result === null ? "withdrawn" : result ? "yes" : "no");
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// An element that has not changed is left alone, or a screen reader would read it out again.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function setMessage(id, text) {
  setText(id, text);
  $(id).hidden = !text;
}

// Likewise, and it keeps what the reader has selected or unfolded.
const drawnFrom = new Map();
function redraw(id, data, children) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(id) === text) return;
  drawnFrom.set(id, text);
  $(id).replaceChildren(...children());
}

function typed(tag, className, ...children) {
  const made = element(tag, className, ...children);
  made.dir = "auto";
  return made;
}

function marked(text, terms) {
  if (!terms.length) return [text];
  const choices = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  const inWord = "[\\p{Script=Latin}\\p{Script=Cyrillic}\\p{Script=Greek}\\p{N}]";
  const parts = text.split(new RegExp(`(?<!${inWord})(${choices})(?!${inWord})`, "iu"));
  return parts.map((part, at) => (at % 2 ? element("mark", "", part) : part));
}

function valueList(pairs) {
  const items = pairs.map(([name, text]) => {
    const width = text.length > LONGEST_NARROW_VALUE ? "wide" : "";
    return element("div", width, typed("dt", "", name), typed("dd", "", text));
  });
  return element("dl", "values", ...items);
}

function cellElements({ texts, kept, values }, terms) {
  const parts = texts.flatMap(([name, text], at) => {
    const isLead = at === 0 && texts.length > 1 && text.length <= LONGEST_LEAD;
    const paragraph = typed("p", isLead ? "text lead" : "text", ...marked(text || "blank", terms));
    return [typed("h3", "", name), paragraph];
  });
  parts.push(valueList([...kept, ...values.slice(0, SHOWN_VALUES)]));
  if (values.length > SHOWN_VALUES) {
    const rest = values.slice(SHOWN_VALUES);
    const summary = element("summary", "", counted(rest.length, "more value"));
    const details = element("details", "", summary);
    details.addEventListener("toggle", () => details.append(valueList(rest)), { once: true });
    parts.push(details);
  }
  return parts;
}

function reasonElements(reasons) {
  if (reasons === null) return [element("li", "soft", "Working it out…")];
  if (!reasons.length) return [element("li", "soft", "No single cell stands out.")];
  return reasons.map(({ parts: [column, value, remark] }) =>
    element("li", "", element("bdi", "", column), ": ", element("strong", "", element("bdi", "", value)),
      element("span", "soft", remark && ` (${remark})`)));
}

function said({ result, by }) {
  return by ? `${word(result)} by ${by}` : word(result);
}

function entryElement(entry) {
  const parts = [said(entry)];
  if (entry.when) parts.push(new Date(1000 * entry.when).toLocaleString([], SHORT_TIME));
  if (!entry.stands) parts.push("a second opinion");
  const note = entry.note ? [": ", element("bdi", "", `“${entry.note}”`)] : [];
  return element("li", "", parts.join(", "), ...note);
}

function standingElements(row, isLookedUp) {
  if (row.label) return [element("p", "notice", `The table has this row as ${row.label}.`)];
  const parts = [];
  if (row.is_taken && !row.standing) {
    parts.push(element("p", "caution", "Someone else has this row open."));
  }
  if (row.standing || row.is_disputed || (isLookedUp && row.entries.length)) {
    const inForce = row.standing ? `In force: ${said(row.standing)}.` : "No result is in force.";
    const heading = element("strong", "", row.is_disputed ? `A disagreement. ${inForce}` : inForce);
    const entries = element("ul", "", ...row.entries.map(entryElement));
    parts.push(element("div", row.is_disputed ? "caution" : "notice", heading, entries));
  }
  return parts;
}

export function drawRow(row, isLookedUp) {
  const terms = (row.reasons ?? []).flatMap((reason) => reason.terms);
  setText("name", row.name);
  setText("chance", row.chance ? `Chance of a positive: ${row.chance}` : "");
  const standing = [row.label, row.is_taken, row.is_disputed, row.entries, isLookedUp];
  redraw("standing", standing, () => standingElements(row, isLookedUp));
  redraw("cells", [row.row, row.cells, terms], () => cellElements(row.cells, terms));
  redraw("reasons", row.reasons, () => reasonElements(row.reasons));
}

export function drawLines(lines, open) {
  redraw("lines", lines, () => lines.map((line) => {
    let state = element("span", "", line.label ?? "unchecked");
    if (line.standing) state = element("span", word(line.standing.result), said(line.standing));
    if (line.is_disputed) state = element("span", "disputed", `${state.textContent}, disputed`);
    const button = element("button", "", typed("strong", "", line.name), state, typed("span", "soft", line.start));
    if (line.standing?.note) button.append(typed("span", "soft", `“${line.standing.note}”`));
    button.addEventListener("click", () => open(line.row));
    return element("li", "", button);
  }));
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function curveElements(checked, hits) {
  const [left, right, top, bottom] = [4, 276, 20, 130];
  const [width, height] = [Math.max(checked, 10), Math.max(hits.length, 5)];
  const x = (rows) => left + ((right - left) * rows) / width;
  const y = (found) => bottom - ((bottom - top) * found) / height;
  const steps = hits.map((place, before) => `H${x(place - 1)}L${x(place)} ${y(before + 1)}`);
  return [
    shape("path", { class: "axis", d: `M${left} ${top}V${bottom}H${right}` }),
    shape("path", { class: "found", d: `M${left} ${bottom}${steps.join("")}H${x(checked)}` }),
    shape("text", { x: left, y: top - 8 }, `${counted(height, "positive")}`),
    shape("text", { x: left, y: bottom + 15 }, "0"),
    shape("text", { x: right, y: bottom + 15, "text-anchor": "end" }, counted(width, "check")),
  ];
}

let curve = { checked: 0, hits: [] };

// A file has no style sheet, and is for a white page whatever the screen's colours.
export function curveSvg() {
  const [axis, found, ...labels] = curveElements(curve.checked, curve.hits);
  const lines = shape("g", { fill: "none", stroke: "#8a949b" });
  lines.append(axis, found);
  found.setAttribute("stroke", "#0f6e72");
  found.setAttribute("stroke-width", 2);
  const svg = shape("svg", { viewBox: "0 0 280 150", "font-family": "sans-serif", "font-size": 11 });
  svg.append(shape("rect", { width: 280, height: 150, fill: "white" }), lines, ...labels);
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

export function curveCsv() {
  const [hits, lines] = [new Set(curve.hits), ["checked,found\r\n"]];
  for (let checked = 0, found = 0; checked <= curve.checked; checked += 1) {
    if (hits.has(checked)) found += 1;
    lines.push(`${checked},${found}\r\n`);
  }
  return new Blob(lines, { type: "text/csv" });
}

export function drawProgress(progress) {
  const { checked, hits } = progress;
  curve = { checked, hits };
  const sinceLast = checked - (hits.at(-1) ?? 0);
  redraw("counts", [checked, hits.length], () => [
    element("strong", "", hits.length.toLocaleString("en")), ` found in ${counted(checked, "check")}`,
  ]);
  redraw("curve", [checked, hits], () => curveElements(checked, hits));
  $("curve").setAttribute("aria-label", `Positives found against rows checked: ${hits.length} in ` +
    `${checked}, and none in the last ${sinceLast}.`);
  setText("advice", progress.advice);
  $("advice").classList.toggle("stop", progress.can_stop);
  const figures = [
    ["Recall so far, with the known positives", progress.recall ?? "no estimate"],
    [`Positives among ${counted(progress.unchecked, "unchecked row")}`, progress.left ?? "no estimate"],
    ["Checks since the last positive", sinceLast.toLocaleString("en")],
    [`Hypergeometric test for ${progress.target}`, `p = ${progress.p_value}`],
  ];
  redraw("figures", figures, () =>
    figures.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]));
  setMessage("tab-disputed", progress.disputed ? counted(progress.disputed, "disagreement") : "");
  setMessage("fault", progress.fault
    ? `Checks are stored, but the ranking and the advice are not being renewed: ${progress.fault}`
    : "");
}
