"use strict";
// The user's text enters the page only as text nodes and attribute values.
(() => {
  const PAGE = 25;
  const part = (id) => document.getElementById(id);
  const listing = JSON.parse(part("listing").textContent);
  const { store, idName, keptNames, unlisted, rows } = listing;
  const body = part("rows");
  const headings = [...document.querySelectorAll("#shortlist th[data-key]")];
  const showsProbability = headings.some((heading) => heading.dataset.key === "probability");
  const count = (number) => number.toLocaleString("en");
  const opened = new Set();
  let marks = new Map();
  let ordered = rows;
  let matching = rows;
  let shown = 0;

  rows.forEach((row) => {
    row.searched = [row.id, ...row.kept].join("\n").toLowerCase();
  });

  function make(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }
  const own = (text) => make("bdi", {}, text);
  const note = (...children) => make("span", { class: "note" }, ...children);

  // A browser may refuse to store anything for a file. Marks then last until the page closes.
  function withStore(action) {
    try {
      action(localStorage);
    } catch {
      part("unsaved").hidden = false;
    }
  }
  const loadMarks = () => withStore((kept) => (marks = new Map(JSON.parse(kept.getItem(store)))));
  const saveMarks = () => withStore((kept) => kept.setItem(store, JSON.stringify([...marks])));
  const markedIds = () => [...new Set(rows.map((row) => row.id))].filter((id) => marks.has(id));

  function showMarks() {
    for (const button of body.querySelectorAll(".mark")) {
      button.setAttribute("aria-pressed", marks.get(button.dataset.id) === button.value);
    }
    const ids = markedIds();
    const yes = ids.filter((id) => marks.get(id) === "yes").length;
    part("marked").textContent = `Marked: ${count(yes)} yes, ${count(ids.length - yes)} no.`;
    part("download").disabled = !ids.length;
  }

  function markButton(row, answer) {
    const attributes = { class: "mark", value: answer, "aria-label": `${answer}: ${row.id}` };
    const button = make("button", { ...attributes, "data-id": row.id }, answer);
    button.addEventListener("click", () => {
      if (marks.get(row.id) === answer) marks.delete(row.id);
      else marks.set(row.id, answer);
      saveMarks();
      showMarks();
    });
    return button;
  }

  const reason = ([column, value, remark]) =>
    [own(column), " ", make("b", {}, own(value)), " ", remark && note("(", own(remark), ")")];

  function noReason(row) {
    if (row.reasons) return note("No single value that was tried raises its score.");
    return note("Reasons were not worked out this far down.");
  }

  function details(row) {
    const lines = row.reasons?.length ? row.reasons.map(reason) : [[noReason(row)]];
    const facts = keptNames.map((name, at) => [own(name), ": ", own(row.kept[at])]);
    if (row.range) facts.push([`Another run might rank it ${row.range.map(count).join(" to ")}.`]);
    const cell = make(
      "td",
      { colspan: part("headings").children.length },
      make("ul", { class: "reasons" }, ...lines.map((line) => make("li", {}, ...line))),
      ...facts.map((fact) => make("p", { class: "note" }, ...fact)),
    );
    return make("tr", { class: "details" }, cell);
  }

  const percent = (share) =>
    share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;

  function lines(row) {
    const opener = make("button", { class: "opener", "aria-expanded": opened.has(row) }, own(row.id));
    const ends = row.range?.map(count).join("–");
    const range = ends ? make("span", { class: "range" }, `(${ends})`) : "";
    const line = make(
      "tr",
      { class: "listed" },
      make("td", { class: "rank" }, count(row.rank), " ", range),
      make("td", { class: "id" }, opener),
      ...(showsProbability ? [make("td", { class: "number" }, percent(row.probability))] : []),
      make("td", { class: "why" }, ...(row.reasons?.length ? reason(row.reasons[0]) : [])),
      make("td", { class: "result" }, markButton(row, "yes"), markButton(row, "no")),
    );
    opener.addEventListener("click", () => {
      if (opened.delete(row)) line.nextElementSibling.remove();
      else {
        opened.add(row);
        line.after(details(row));
      }
      opener.setAttribute("aria-expanded", opened.has(row));
    });
    return opened.has(row) ? [line, details(row)] : [line];
  }

  function showMore(more) {
    const added = matching.slice(shown, shown + more).flatMap(lines);
    shown = Math.min(shown + more, matching.length);
    body.append(...added);
    part("more").hidden = shown === matching.length;
    const beyond = unlisted ? ` or among the ${count(unlisted)} rows further down` : "";
    part("shown").textContent = matching.length
      ? `Showing ${count(shown)} of ${count(matching.length)} rows.`
      : `No row here matches. It may be labelled already${beyond}: scores.csv has every row.`;
    showMarks();
    return added[0];
  }

  function search(length = PAGE) {
    const wanted = part("search-ids").value.trim().toLowerCase();
    const isExact = (row) => row.id.toLowerCase() === wanted;
    // A search looks through all rows, whichever are on show.
    const onlyProposed = !wanted && part("only-proposed")?.checked;
    matching = ordered.filter((row) => (onlyProposed ? row.proposed : row.searched.includes(wanted)));
    if (wanted) matching.sort((a, b) => isExact(b) - isExact(a));
    shown = 0;
    body.replaceChildren();
    showMore(onlyProposed ? Math.max(length, Math.min(matching.length, 500)) : length);
  }

  const markOrder = (row) => ({ yes: 0, no: 1 })[marks.get(row.id)] ?? 2;
  const collator = new Intl.Collator("en", { numeric: true });
  const comparisons = {
    rank: (a, b) => a.rank - b.rank,
    id: (a, b) => collator.compare(a.id, b.id),
    probability: (a, b) => a.probability - b.probability || b.rank - a.rank,
    result: (a, b) => markOrder(a) - markOrder(b),
  };
  for (const heading of headings) {
    heading.querySelector("button").addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      ordered = [...rows].sort((a, b) => sign * comparisons[heading.dataset.key](a, b));
      search();
    });
  }

  part("download").addEventListener("click", () => {
    const table = [[idName, "result"], ...markedIds().map((id) => [id, marks.get(id)])];
    // Without ids, a row's number may stand for another row in a later table.
    if (rows[0].fingerprint) {
      const fingerprints = new Map(rows.map((row) => [row.id, row.fingerprint]));
      table.forEach((cells, line) => cells.push(line ? fingerprints.get(cells[0]) : "fingerprint"));
    }
    saveCsv("checked.csv", table);
  });

  part("search-ids").addEventListener("input", () => search());
  part("only-proposed")?.addEventListener("change", () => search());
  part("more").addEventListener("click", () => {
    showMore(Math.min(shown, 500)).querySelector("button").focus();
  });
  // Paper has no "Show more", so it gets the advised list as well as the rows on show.
  let shownOnScreen = PAGE;
  addEventListener("beforeprint", () => {
    shownOnScreen = shown;
    const onScreen = new Set(matching.slice(0, shown));
    matching = ordered.filter((row) => row.proposed || onScreen.has(row));
    shown = 0;
    body.replaceChildren();
    showMore(matching.length);
    part("shown").textContent = `Showing ${count(shown)} of ${count(rows.length + unlisted)} rows.`;
  });
  addEventListener("afterprint", () => search(Math.max(shownOnScreen, PAGE)));
  addEventListener("storage", () => {
    loadMarks();
    showMarks();
  });
  loadMarks();
  search();
})();
