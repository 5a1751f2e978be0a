// The ranking, to search, filter and change in bulk. The filters live in the address.

import { ask, session } from "./api.js";
import { change } from "./changes.js";
import { button, complain, el, fill, labelPair, load, loading, name, number, state } from "./dom.js";
import { showExample } from "./example.js";
import { pick } from "./picker.js";

const FINDINGS = ["near-duplicate", "leak", "outlier", "overlap"];
const TYPING_MS = 250;

export function browseAddress(filters) {
  return `#browse?${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
}

function filterBar(filters, changed) {
  const set = (key, value) => {
    filters[key] = value || null;
    history.replaceState(null, "", browseAddress(filters));
    changed();
  };

  function byLabel(key, title) {
    const node = button("", () => (filters[key] ? choose(null) : pick(title, choose, { several: false })));
    const draw = () => {
      node.classList.toggle("set", Boolean(filters[key]));
      return fill(node, title, filters[key] ? [": ", name(filters[key]), " ✕"] : "…");
    };
    const choose = (label) => (set(key, label), draw());
    return draw();
  }

  function among(key, title, values, node = el("select", { ariaLabel: title })) {
    const all = [...new Set([...values, filters[key]])].filter(Boolean);
    fill(node, el("option", { value: "" }, title), all.map((value) => el("option", { value }, value)));
    node.onchange = () => (set(key, node.value), node.classList.toggle("set", Boolean(node.value)));
    return Object.assign(node, { value: filters[key] ?? "", hidden: !all.length, className: filters[key] ? "set" : "" });
  }

  let typing;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && set("search", target.value), TYPING_MS);
  };
  const annotator = among("annotator", "Any annotator", []);
  const names = (rows) => rows.filter((row) => row.role === "annotator").map((row) => row.name);
  ask("annotators", { fresh: false }).then((rows) => among("annotator", "Any annotator", names(rows), annotator), complain);
  return el(".row.filters", { role: "search" },
    el("input", { type: "search", value: filters.search ?? "", placeholder: "Search texts, or give an id", ariaLabel: "Search", dir: "auto", oninput }),
    byLabel("label", "Label"), byLabel("suggested", "Suggestion"),
    among("split", "Any split", session.splits), annotator, among("finding", "Doubtful labels", FINDINGS));
}

function item(row, box) {
  const text = (value, kind = "") => el(`span.text.clamped.${kind}`, { dir: "auto" }, value);
  const other = row.finding && text(row.finding, "dim");
  return el("li.item", { "data-id": row.id },
    el("label", {}, box),
    el("button.open", { onclick: () => showExample(row.id) }, text(row.text), other),
    labelPair(row.label, row.suggested),
    el("span.score.dim", {}, row.score?.toFixed(2)));
}

export function browsePage(query) {
  const filters = Object.fromEntries(["search", "label", "suggested", "split", "annotator", "finding"].map((key) => [key, query.get(key)]));
  const [results, bulk] = [el(".stack"), el(".card.row.bulk", { hidden: true })];
  const fetchPage = (start, search_all) => ask("browse", { ...filters, search: filters.search ?? "", start, search_all });

  async function listing() {
    const [boxes, list, foot] = [new Map(), el("ol"), el(".row.more")];
    let [anchor, searchAll] = [null, false];
    const all = el("input", { type: "checkbox", ariaLabel: "Select all that are shown", onclick: () => tick([...boxes.values()], all.checked) });

    function tick(some, checked) {
      some.forEach((box) => (box.checked = checked));
      const ids = [...boxes].filter(([, box]) => box.checked).map(([id]) => id);
      Object.assign(all, { checked: ids.length === boxes.size, indeterminate: ids.length > 0 && ids.length < boxes.size });
      fill(bulk,
        el("strong", {}, `${number(ids.length)} selected`, el("span.dim", {}, " with their copies")),
        button("Relabel…", () => pick("Relabel as", (to) => change({ ids, to }, reload)), "primary"),
        button("Drop", () => change({ ids, drop: true }, reload)),
        button("Clear", () => tick([...boxes.values()], false), "quiet"),
      ).hidden = !ids.length;
    }

    function onclick({ target, shiftKey }) {
      const ordered = [...boxes.values()];
      const [from, to] = [shiftKey && anchor ? anchor : target, target].map((box) => ordered.indexOf(box)).sort((a, b) => a - b);
      anchor = target;
      tick(ordered.slice(from, to + 1), target.checked);
    }

    function append(page, start) {
      // A verdict meanwhile may have moved a row from one page to the next.
      for (const row of page.rows.filter((each) => !boxes.has(each.id))) {
        boxes.set(row.id, el("input", { type: "checkbox", ariaLabel: `Select ${row.id}`, onclick }));
        list.append(item(row, session.owner && boxes.get(row.id)));
      }
      const next = () => {
        [searchAll, start] = [searchAll || page.unsearched, start + page.rows.length];
        fill(foot, loading());
        fetchPage(start, searchAll).catch((error) => (complain(error), { ...page, rows: [] })).then((more) => append(more, start));
      };
      fill(foot,
        el("span.dim", {}, `${number(boxes.size)} shown${page.unsearched ? ", of the most doubtful only" : ""}`),
        (page.more || page.unsearched) && button(page.more ? "Show more" : "Search all the rest", next));
    }

    const page = await fetchPage(0, false);
    if (!page.rows.length && !page.unsearched) {
      const filtered = Object.values(filters).some(Boolean);
      const clear = filtered && el("a", { href: "#browse" }, "Clear the filters");
      return state("No rows", filters.finding ? `No finding of the kind ${filters.finding} matches` : filtered ? "Nothing matches. The ranking leaves out what has been reviewed" : "Every example has been reviewed", clear);
    }
    append(page, 0);
    const titles = ["Text", "Label → suggestion"].map((title) => el("span", {}, title));
    return [el(".card.list", {}, el(".item.head.dim", {}, el("label", {}, session.owner && all), titles, el("span.score", {}, "Score")), list), foot];
  }

  function reload() {
    bulk.hidden = true;
    load(fill(results), listing, filters.finding ? "Comparing the texts, which may take a while…" : "Ranking the labels…");
  }

  reload();
  return el(".stack", {}, filterBar(filters, reload), results, bulk);
}
