// Lists of examples, to search, filter and change in bulk. The filters live in the address.

import { ask, session } from "./api.js";
import { afterEachChange, change } from "./changes.js";
import { button, chip, complain, el, fill, keepNoticesAbove, labelPair, load, loading, name, number, state } from "./dom.js";
import { showExample } from "./example.js";
import { pick } from "./picker.js";
import { exampleText, textAgainst, userText } from "./text.js";

// `list` is "reviewed" or a kind of finding, `pair` a label and a suggestion in JSON, and `batch` a number.
const FILTERS = ["search", "label", "suggested", "split", "annotator", "list", "pair", "batch"];
const TYPING_MS = 250;
const LISTS = {
  reviewed: ["Reviewed", "The latest first."],
  conflict: ["Conflicts", "Each pair has alike texts and different labels. Open the one that is wrong, and relabel it."],
  leak: ["Leaks", "Each pair has alike texts in different splits."],
  "near-duplicate": ["Near-duplicates", "Each row nearly repeats the one under it, which is the one to keep."],
  outlier: ["Outliers", "These texts are unlike all the others."],
  overlap: ["Overlaps", "These texts are torn between two labels that the models cannot tell apart."],
};

export function browseAddress(filters) {
  return `#browse?${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
}

function queryOf({ search, list, pair, batch, ...rest }) {
  const reviewed = list === "reviewed";
  return { ...rest, search: search ?? "", reviewed, finding: reviewed ? null : list, pair: pair && JSON.parse(pair), batch: batch && Number(batch) };
}

function filterBar(filters, changed) {
  const set = (key, value) => {
    filters[key] = value || null;
    history.replaceState(null, "", browseAddress(filters));
    changed();
  };

  function byLabel(key, title) {
    const node = button("", () => (filters[key] ? choose(null) : pick(title, choose, { several: false, among: [...session.labels, ...Object.keys(session.retired)] })));
    function draw() {
      node.classList.toggle("set", Boolean(filters[key]));
      return fill(node, title, filters[key] ? [": ", name(filters[key]), " ✕"] : "…");
    }
    function choose(label) {
      set(key, label);
      draw();
    }
    return draw();
  }

  function among(key, title, values, node = el("select", { ariaLabel: title })) {
    const all = [...new Set([...values, filters[key]])].filter(Boolean);
    fill(node, el("option", { value: "" }, title), all.map((value) => el("option", { value }, (key === "list" && LISTS[value]?.[0]) || value)));
    node.onchange = () => {
      set(key, node.value);
      node.classList.toggle("set", Boolean(node.value));
    };
    return Object.assign(node, { value: filters[key] ?? "", hidden: !all.length, className: filters[key] ? "set" : "" });
  }

  let typing;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && set("search", target.value), TYPING_MS);
  };
  const annotator = among("annotator", "Any annotator", []);
  const annotatorsIn = ({ rows }) => rows.filter((row) => row.role === "annotator").map((row) => row.name);
  ask("people", { fresh: false }).then((people) => among("annotator", "Any annotator", annotatorsIn(people), annotator), complain);
  // A batch and a pair are lists of their own, which the Overview page links to.
  const linked = filters.batch ? `Batch ${filters.batch}` : filters.pair && queryOf(filters).pair.map((label, place) => [place && " → ", name(label)]);
  return el(".row.filters", { role: "search" },
    el("input", { type: "search", value: filters.search ?? "", placeholder: "Search texts, or give an id", ariaLabel: "Search", dir: "auto", oninput }),
    linked ? button([linked, " ✕"], () => (location.hash = browseAddress({ ...filters, batch: null, pair: null })), "set")
      : among("list", "Doubtful labels", ["reviewed", ...session.findings]),
    byLabel("label", "Label"), byLabel("suggested", "Suggestion"), among("split", "Any split", session.splits), annotator);
}

function item(row, box, copies) {
  const decided = row.dropped ? "dropped" : row.reviewed && "reviewed";
  return el("li.item", { "data-id": row.id },
    el("label", {}, box),
    el("button.open", { onclick: () => showExample(row.id, copies) }, row.other ? textAgainst(row, row.other) : exampleText(row, "clamped"), row.remark && userText(row.remark, "clamped.dim")),
    // The models' opinion no longer matters once a person has decided.
    decided ? el("span.row.labels", {}, chip(row.label, "given"), el("span.dim", {}, decided)) : labelPair(row.label, row.suggested),
    el("span.score.dim", {}, !decided && row.score?.toFixed(2)),
    row.other && [
      el("button.open.other", { onclick: () => showExample(row.other.id, copies) }, textAgainst(row.other, row)),
      el("span.row.labels.other", {}, chip(row.other.label, "given")),
    ]);
}

function nothingFound(filters) {
  if (!Object.values(filters).some(Boolean)) return state("No rows", "Every example has been reviewed");
  const isRanking = !(filters.list || filters.batch || filters.pair);
  const advice = isRanking ? "Nothing matches. This list leaves out what has been reviewed, unless you give its id" : "Nothing in this list matches";
  return state("No rows", advice, el("a", { href: "#browse" }, "Clear the filters"));
}

// The rows that match, with a tick box each. `bulk` gets the buttons that act on the ticked rows.
async function listing(filters, bulk) {
  // By id: { row, box }.
  const listed = new Map();
  const [list, foot] = [el("ol"), el(".row.more")];
  const boxes = () => [...listed.values()].map(({ box }) => box);
  const all = el("input", { type: "checkbox", ariaLabel: "Select all that are shown", onclick: () => tick(boxes(), all.checked) });
  // A leak or a near-duplicate may be a copy of the very row that is to be kept.
  const copies = filters.list === "conflict" || !session.findings.includes(filters.list);
  let lastTicked = null;
  let searchAll = false;

  const fetchPage = () => ask("browse", { ...queryOf(filters), listed: [...listed.keys()], search_all: searchAll });

  function tick(some, checked) {
    some.forEach((box) => (box.checked = checked));
    const rows = [...listed.values()].filter(({ box }) => box.checked).map(({ row }) => row);
    Object.assign(all, { checked: rows.length === listed.size, indeterminate: rows.length > 0 && rows.length < listed.size });
    const order = (what) => {
      bulk.hidden = true;
      return change(rows, { copies, ...what });
    };
    fill(bulk,
      el("strong", {}, `${number(rows.length)} selected`, copies && el("span.dim", {}, " with their copies")),
      button("Relabel…", () => pick("Relabel as", (to) => order({ to }), { about: rows.length === 1 ? rows[0] : null }), "primary"),
      // One of two conflicting texts is right, so a conflict is for relabelling.
      filters.list !== "conflict" && button("Drop", () => order({ drop: true })),
      button("Clear", () => tick(boxes(), false), "quiet"),
    ).hidden = !rows.length;
  }

  function onclick({ target, shiftKey }) {
    const ends = [shiftKey && lastTicked ? lastTicked : target, target].map((box) => boxes().indexOf(box));
    lastTicked = target;
    tick(boxes().slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
  }

  function append(page) {
    for (const row of page.rows) {
      const box = el("input", { type: "checkbox", ariaLabel: `Select ${row.id}`, onclick });
      listed.set(row.id, { row, box });
      list.append(item(row, session.owner && box, copies));
    }
    async function showMore() {
      searchAll ||= page.unsearched;
      fill(foot, loading());
      append(await fetchPage().catch((error) => {
        complain(error);
        return { ...page, rows: [] };
      }));
    }
    fill(foot,
      el("span.dim", {}, `${number(listed.size)} shown${page.unsearched ? ", of the most doubtful only" : ""}`),
      (page.more || page.unsearched) && button(page.more ? "Show more" : "Search all the rest", showMore));
  }

  const first = await fetchPage();
  if (!first.rows.length && !first.unsearched) return nothingFound(filters);
  append(first);
  const titles = ["Text", "Label → suggestion"].map((title) => el("span", {}, title));
  const about = LISTS[filters.list]?.[1];
  return [about && el("p.dim", {}, about), el(".card.list", {}, el(".item.head.dim", {}, el("label", {}, session.owner && all), titles, el("span.score", {}, "Score")), list), foot];
}

export function browsePage(query, signal) {
  const filters = Object.fromEntries(FILTERS.map((key) => [key, query.get(key)]));
  const results = el(".stack");
  const bulk = el(".card.row.bulk", { hidden: true });

  function reload() {
    bulk.hidden = true;
    const slow = session.findings.includes(filters.list);
    load(fill(results), () => listing({ ...filters }, bulk), slow ? "Comparing the texts, which may take a while…" : "Loading…");
  }

  keepNoticesAbove(bulk, signal);
  afterEachChange(reload, signal);
  reload();
  return el(".stack", {}, filterBar(filters, reload), results, bulk);
}
