// The review page. A key press changes only this page's state; one loop tells the server.

import {
  $, counted, curveCsv, curveSvg, drawLines, drawProgress, drawRow, element, setMessage, setText, word,
} from "./review_drawing.js";
import { Outbox } from "./review_outbox.js";

const QUICK_MS = 250; // Between requests while the server works on a ranking or on reasons.
const RETRY_MS = 1000;
const SLOW_MS = 4000;
const TIMEOUT_MS = 15_000;
const AWAY_MS = 10 * 60_000; // A page that is left alone for so long stops renewing its rows.
const LINES = 50;
const LISTS = { checked: "History", all: "Find a row", disputed: "Disagreements" };

const page = [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(36)).join("");
let project, outbox;
let reviewer = null;
let serial = 0;
let view = "review"; // Or one of LISTS.
let current = null; // The row from the top of the list.
let opened = null; // A row that was looked up. It covers `current` until it is closed.
let openedFrom = "review";
let ready = [];
let isExhausted = false;
let trouble = ""; // Why the last request failed.
let lastActive = Date.now();
let wake = () => {};
let isAsked = false;
let listLength = LINES;
let searches = 0;
const skipped = new Set();
const undoable = [];
const drafts = new Map(); // By row, the note as typed, so that a look at another row loses none.

const shown = () => opened ?? current;
const ownOpinion = (row) => row.opinions.find((opinion) => opinion.by === reviewer);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Talking to the server

class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

async function request(path, options, read) {
  let response;
  try {
    response = await fetch(path, options);
    if (response.ok) return await read(response);
  } catch (error) {
    throw new Failure(`The server cannot be reached (${error.message}).`);
  }
  const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
  if (!isOurs) throw new Failure(`The server cannot be reached (status ${response.status}).`);
  throw new Failure((await response.json()).reason, response.status);
}

function get(path, query = {}) {
  const options = { signal: AbortSignal.timeout(TIMEOUT_MS) };
  return request(`${path}?${new URLSearchParams(query)}`, options, (response) => response.json());
}

function post(path, body, keepalive = false) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ project, page, ...body }),
    signal: AbortSignal.timeout(TIMEOUT_MS),
    keepalive,
  };
  return request(path, options, (response) => response.json());
}

async function sendUnsaved() {
  while (outbox.items.length) {
    const [item] = outbox.items;
    try {
      const { is_disputed } = await post("api/check", item.check);
      if (is_disputed) setText("last", `${item.name}: the results disagree. Both are kept.`);
    } catch (error) {
      if (error.status !== 400) throw error;
      const note = item.check.note && ` Its note was “${item.check.note}”.`;
      warn(`${item.name}: “${word(item.check.result)}” was not stored: ${error.message}${note}`);
    }
    outbox.remove(item);
    if (view !== "review") search();
  }
}

// Returns whether the server is still working on something that this page will show.
async function fetchRows() {
  const ids = (rows) => rows.filter(Boolean).map((row) => row.row);
  const answer = await post("api/next", {
    shown: shown()?.row ?? null,
    held: ids([opened, current, ...ready]),
    passed: [...skipped, ...ids([opened, current])],
  });
  // The reviewer may have moved on while that was on its way.
  const refreshed = (row) => {
    const fresh = [answer.shown, ...answer.ready].find((other) => other && other.row === row?.row);
    if (!fresh || outbox.has(row.row)) return row;
    return { ...fresh, chance: row.chance, reasons: row.reasons ?? fresh.reasons };
  };
  [opened, current] = [refreshed(opened), refreshed(current)];
  const inHand = ids([opened, current]);
  ready = answer.ready.filter(({ row }) => !inHand.includes(row) && !skipped.has(row) && !outbox.has(row));
  isExhausted = !answer.ready.length;
  if (!current && ready.length) {
    current = ready.shift();
    isAsked = true;
    if (!opened && view === "review") present();
  }
  drawProgress(answer.progress);
  const lacksReasons = [answer.shown, ...answer.ready].some((row) => row?.reasons === null);
  return !answer.progress.fault && (answer.progress.is_behind || lacksReasons);
}

async function keepInStep() {
  for (;;) {
    let wait = SLOW_MS;
    isAsked = false;
    if (outbox.items.length || Date.now() - lastActive < AWAY_MS) {
      try {
        await sendUnsaved();
        draw();
        if (reviewer && (await fetchRows())) wait = QUICK_MS;
        trouble = "";
      } catch (error) {
        if (!(error instanceof Failure)) reportError(error);
        trouble = error.message;
        wait = RETRY_MS;
      }
      draw();
    }
    if (!isAsked) await Promise.race([pause(wait), new Promise((resolve) => (wake = resolve))]);
  }
}

function askServer() {
  isAsked = true;
  wake();
}

// What the reviewer does

function record(row, result, note, settles = false) {
  serial += 1;
  const check = { project, page, serial, row: row.row, result, by: reviewer, seen: row.seen, settles };
  outbox.add({ ...check, note: note.toWellFormed() }, row.name);
  setText("last", `${row.name}: ${word(result)}`);
  askServer();
}

function decide(result) {
  const row = shown();
  if (!row || row.label || !reviewer) return;
  const note = $("note").value.trim();
  undoable.push({ row, before: ownOpinion(row), wasOpened: Boolean(opened) });
  record(row, result, note);
  if (opened) {
    // Until the server answers, a further change must know what it would undo.
    const others = row.opinions.filter((opinion) => opinion.by !== reviewer);
    opened = { ...row, opinions: result === null ? others : [...others, { by: reviewer, result, note }] };
    draw();
  } else {
    advance();
  }
}

function settle(result) {
  record(shown(), result, $("note").value.trim(), true);
  undoable.length = 0; // An earlier step's undo would now withdraw the settlement.
  draw();
}

function skip() {
  if (opened) return close();
  if (!current) return;
  skipped.add(current.row);
  undoable.push({ row: current, isSkip: true });
  setText("last", `${current.name}: skipped`);
  advance();
}

function advance() {
  current = ready.shift() ?? null;
  present();
  askServer();
}

function undo() {
  const step = undoable.pop();
  if (!step) return;
  if (step.isSkip) skipped.delete(step.row.row);
  else record(step.row, step.before?.result ?? null, step.before?.note ?? "");
  if (step.wasOpened) {
    opened = step.row;
  } else {
    ready = [current, ...ready].filter((row) => row && row.row !== step.row.row).slice(0, 2);
    [opened, current] = [null, step.row];
  }
  setText("last", `${step.row.name}: undone`);
  present();
  askServer();
}

async function open(row) {
  const found = await get("api/row", { row });
  if (row === current?.row) {
    [opened, current] = [null, found];
  } else {
    opened = found;
    ready = ready.filter((other) => other.row !== row);
  }
  [openedFrom, view] = [view, "review"];
  present();
  askServer();
}

function close() {
  opened = null;
  showView(openedFrom);
}

function showView(name) {
  view = name;
  if (name === "review") {
    opened = null;
    return present();
  }
  listLength = LINES;
  setText("list-title", LISTS[name]);
  draw();
  $("query").select();
  search();
}

async function search() {
  const own = ++searches;
  const found = await get("api/search", { query: $("query").value, among: view, limit: listLength });
  if (own !== searches) return;
  drawLines(found.rows, open);
  setText("total", counted(found.total, "row"));
  $("more").hidden = found.total <= found.rows.length;
}

function save(file, blob) {
  const link = element("a", "");
  link.href = URL.createObjectURL(blob);
  link.download = file;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function download(button, file) {
  const label = button.textContent;
  [button.disabled, button.textContent] = [true, "Preparing…"];
  try {
    save(file, await request(file, {}, (response) => response.blob()));
  } finally {
    [button.disabled, button.textContent] = [false, label];
  }
}

// Showing the state

function warn(text) {
  if ([...$("refused").children].some((old) => old.firstChild.textContent === text)) return;
  const dismiss = element("button", "plain", "Dismiss");
  const warning = element("p", "caution", text, dismiss);
  dismiss.addEventListener("click", () => warning.remove());
  $("refused").append(warning);
}

// Show another row, from its start. A screen reader follows the focus to its name.
function present() {
  const row = shown();
  $("note").value = (row && (ownOpinion(row)?.note ?? drafts.get(row.row))) ?? "";
  draw();
  scrollTo(0, 0);
  if (row) {
    $("name").blur();
    $("name").focus({ preventScroll: true });
  }
}

function emptyText() {
  if (trouble) return "The next row will come once the server answers.";
  if (!isExhausted) return "Finding the next row…";
  return "No row is left for you: each is checked, skipped, or open with someone else.";
}

function draw() {
  const row = shown();
  for (const name of ["review", ...Object.keys(LISTS)]) {
    $(`tab-${name}`).setAttribute("aria-current", name === view);
  }
  $("review").hidden = view !== "review";
  $("list").hidden = view === "review";
  $("card").hidden = !row;
  setMessage("empty", row ? "" : emptyText());
  if (row) drawRow(row, Boolean(opened));
  $("yes").disabled = $("no").disabled = $("note").disabled = !row || Boolean(row.label);
  $("skip").disabled = !row;
  $("undo").disabled = !undoable.length;
  $("settle").hidden = !row?.is_disputed;
  $("withdrawal").hidden = !(opened && ownOpinion(opened));
  setText("skip-word", opened ? "Back" : "Skip");
  setMessage("who", reviewer ?? "");
  $("who").setAttribute("aria-label", `Checking as ${reviewer}. Change the name`);
  setMessage("unskip", skipped.size ? `Bring back ${counted(skipped.size, "skipped row")}` : "");

  const unsaved = outbox.items.map((item) => `${item.name} (${word(item.check.result)})`);
  let saved = "All saved";
  if (unsaved.length) saved = trouble ? `${unsaved.length} unsaved` : "Saving…";
  setText("saved", saved);
  $("saved").classList.toggle("unsaved", Boolean(trouble && unsaved.length));
  const kept = unsaved.length
    ? `Not saved yet: ${unsaved.join(", ")}. This page keeps trying.`
    : "Every check so far is saved.";
  setMessage("trouble", trouble && `${trouble} ${kept}`);
}

// Starting

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target === $("note")) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    const own = opened && ownOpinion(opened);
    if (event.key === "Enter" && own && own.note !== $("note").value.trim()) decide(own.result);
    return $("name").focus({ preventScroll: true });
  }
  if (event.key === "Escape" && view !== "review") return showView("review");
  if (event.key === "Escape" && opened) return close();
  if (event.target === $("query") || !$("use-keys").checked) return;
  const anywhere = { h: "tab-checked", "/": "tab-all", "?": "help" };
  const onRow = view === "review" ? { y: "yes", n: "no", s: "skip", u: "undo", m: "note" } : {};
  const id = { ...anywhere, ...onRow }[event.key.toLowerCase()];
  if (!id) return;
  event.preventDefault();
  if (event.repeat) return; // A key that is held down must not decide rows unseen.
  if (id === "note") $(id).focus();
  else $(id).click();
}

function listen() {
  const clicks = {
    yes: () => decide(true),
    no: () => decide(false),
    withdraw: () => decide(null),
    skip,
    undo,
    "settle-yes": () => settle(true),
    "settle-no": () => settle(false),
    unskip: () => { skipped.clear(); askServer(); },
    more: () => { listLength += 4 * LINES; search(); },
    who: askName,
    help: () => $("help-dialog").showModal(),
    "help-close": () => $("help-dialog").close(),
    "export-checks": () => download($("export-checks"), "checks.csv"),
    "export-report": () => download($("export-report"), "report.html"),
    "save-svg": () => save("curve.svg", curveSvg()),
    "save-csv": () => save("curve.csv", curveCsv()),
  };
  for (const name of ["review", ...Object.keys(LISTS)]) {
    clicks[`tab-${name}`] = () => { $("query").value = ""; showView(name); };
  }
  for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", action);
  $("note").addEventListener("input", () => drafts.set(shown().row, $("note").value));
  $("query").addEventListener("input", search);
  $("use-keys").addEventListener("change", () => remember("keys", $("use-keys").checked ? "on" : "off"));
  $("name-form").addEventListener("submit", (event) => {
    event.preventDefault();
    // The server takes only printable names.
    const name = $("name-input").value.replace(/[\p{C}\p{Z}]+/gu, " ").trim();
    if (!name) return;
    if (name !== reviewer) undoable.length = 0; // Only one's own checks can be undone.
    reviewer = name;
    remember("name", name);
    $("name-dialog").close();
    askServer();
  });
  $("name-dialog").addEventListener("close", () => reviewer || askName());
  addEventListener("keydown", onKey);
  for (const type of ["keydown", "pointerdown", "pointermove", "scroll", "focus"]) {
    addEventListener(type, () => {
      if (Date.now() - lastActive >= AWAY_MS) askServer();
      lastActive = Date.now();
    });
  }
  addEventListener("beforeunload", (event) => outbox.items.length && event.preventDefault());
  addEventListener("pagehide", () => post("api/leave", {}, true));
}

function askName() {
  $("name-input").value = reviewer ?? "";
  $("name-dialog").showModal();
}

const remember = (name, text) => outbox.withStorage((storage) => storage.setItem(`autopu ${name}`, text));
const recall = (name) => outbox.withStorage((storage) => storage.getItem(`autopu ${name}`));

async function start() {
  // A search, a look-up or an export that fails says so here.
  addEventListener("unhandledrejection", (event) => {
    warn(event.reason.message);
    if (event.reason instanceof Failure) event.preventDefault();
  });
  let about = null;
  while (!about) {
    try {
      about = await get("api/project");
    } catch (error) {
      setMessage("trouble", error.message);
      await pause(RETRY_MS);
    }
  }
  project = about.project;
  outbox = new Outbox(project, (error) =>
    warn(`This browser keeps nothing across a reload (${error.name}): wait for “All saved”.`));
  setText("title", about.title);
  document.title = `Review: ${about.title}`;
  reviewer = about.name ?? recall("name");
  $("use-keys").checked = recall("keys") !== "off";
  listen();
  if (!reviewer) askName();
  draw();
  keepInStep();
}

start();
