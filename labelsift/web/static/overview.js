// Where the work stands.

import { ask, send, session } from "./api.js";
import { browseAddress } from "./browse.js";
import { undo } from "./changes.js";
import { button, complain, el, fill, labelPair, load, name, number, percent, plural, sentence, when } from "./dom.js";
import { showTies } from "./settle.js";

const RECENT = 20;
const card = (title, ...content) => el("section.card.stack", { ariaLabel: title }, el("h2", {}, title), content);
const tile = (title, figure, ...content) => el("section.card.stack", { ariaLabel: title }, el("h3", {}, title), el("p.figure", {}, figure), content);
const remark = (text) => el("p.dim", {}, sentence(text));

function table(titles, rows, kinds = []) {
  return el(".scrolls", { tabIndex: 0 }, el("table", {},
    el("thead", {}, el("tr", {}, titles.map((title) => el("th", {}, title)))),
    el("tbody", {}, rows.map((cells, place) => el(`tr.${kinds[place] ?? ""}`, {}, cells.map((cell) => el("td", {}, cell)))))));
}

function remaining({ wrong_labels: wrong, examples, stale }) {
  if (!wrong) return tile("Wrong labels left", "–", remark("unknown until `labelsift audit` has run"));
  return tile("Wrong labels left", [el("small", {}, "about "), number(wrong.count), el("small", {}, ` of ${number(examples)}`)],
    remark(wrong.basis), wrong.low === null && remark("ten random verdicts give it an interval"),
    stale && remark("the scores learnt from a batch that was undone: run `labelsift audit`"));
}

function hitRate({ hits, stopped_paying }) {
  const recent = hits.slice(-RECENT);
  if (!recent.length) return tile("Hit rate", "–", remark("once you review, this shows how many doubted labels were wrong"));
  const wrong = recent.filter(Boolean).length;
  const advice = stopped_paying ? "Further review has stopped paying" : recent.length < RECENT ? "It is too early to say when to stop" : "Review still pays";
  return tile("Hit rate", percent(wrong / recent.length),
    el(".hits", { ariaHidden: true }, recent.map((hit) => el(hit ? "i.hit" : "i"))),
    remark(`${wrong} of the last ${plural(recent.length, "doubted label")} ${wrong === 1 ? "was" : "were"} wrong. ${advice}`));
}

function reviewed({ done, target, second_opinions, disagreements, reviewers }) {
  return tile("Reviewed", [number(done), target && el("small", {}, ` of ${number(target)}`)],
    target ? el("progress", { max: target, value: done, ariaLabel: "Progress" }) : remark("`labelsift config target N` sets a target"),
    reviewers.length && el("p.dim", {}, reviewers.map((each, place) => [place && " · ", name(each.name), ` ${number(each.verdicts)}`])),
    second_opinions && remark(`${number(second_opinions)} waiting for another opinion`),
    disagreements && el("a", { href: "#settle" }, `${plural(disagreements, "disagreement")} to settle`));
}

// A filter takes one tag: the one that tells this set from the other, if there is one.
const telling = (own, other) => (Array.isArray(own) ? (own.find((tag) => !other.includes(tag)) ?? own[0]) : own);

function confused(pairs) {
  return card("Most confused", pairs.length ? el("div", {}, pairs.map(({ label, suggested, count }) =>
    el("a.confused", { href: browseAddress({ label: telling(label, suggested), suggested: telling(suggested, label) }) },
      labelPair(label, suggested), el("progress", { max: pairs[0].count, value: count, ariaHidden: true }), el("span", {}, number(count))),
  )) : null, remark(pairs.length ? "wrong labels left, by the model's estimate. Each pair leads to its rows" : "no pair of labels stands out"));
}

function people() {
  const body = el("div");
  load(body, async () => {
    const rows = await ask("annotators");
    if (!rows.length) return remark("nobody yet: reviewers appear here, and annotators if the source names them");
    return table(["Name", "Role", "Labels", "Est. accuracy", "Usual confusion"], rows.map((row) => [
      row.role === "annotator" ? el("a", { href: browseAddress({ annotator: row.name }) }, name(row.name)) : name(row.name),
      row.role, number(row.labels), row.accuracy === null ? "–" : percent(row.accuracy), row.confusion ? labelPair(row.confusion.label, row.confusion.suggested) : "–",
    ]));
  });
  return card("Annotators and reviewers", body);
}

function nights(all) {
  return card("Nights", all.length ? table(["Night", "Started", "By the model", "By rules", "Outcome"], all.map((night) => [
    String(night.number), when(night.started), number(night.model_changes), number(night.rule_changes),
    night.fault ? el("span.bad", {}, sentence(night.fault)) : "Good",
  ])) : remark("none yet: `labelsift nightly` relabels what it safely can, and retrains"));
}

function batches(overview, shown, reload) {
  const body = el("div");
  const row = (batch) => {
    const own = batch.kind === "verdict" && batch.reviewer === session.name;
    const undoing = (own || session.owner) && button("Undo", () => undo(batch.number, reload, own ? "retract" : "undo"));
    return [
      String(batch.number), when(batch.time), name(batch.reviewer ?? batch.by), el("span.what", {}, name(batch.reason || batch.kind)),
      number(batch.size), batch.undone ? el("span.dim", {}, "undone") : undoing,
    ];
  };
  const draw = () => {
    const all = shown.single ? overview.batches : overview.bulk_batches;
    fill(body, all.length
      ? table(["Batch", "When", "By", "What", "Examples", ""], all.map(row), all.map((batch) => (batch.undone ? "undone" : "")))
      : remark("changes to many labels appear here, each with its undo"));
  };
  const onchange = ({ target }) => ((shown.single = target.checked), draw());
  draw();
  return el("section.card.stack", { ariaLabel: "Batches" }, el(".row.spread", {},
    el("h2", {}, "Latest batches"),
    el("label.row.dim", {}, el("input", { type: "checkbox", checked: shown.single, onchange }), "Single verdicts too")), body);
}

function download() {
  const formats = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines", parquet: "Parquet", "as-input": "As it came in" };
  const format = el("select", { ariaLabel: "Format" }, Object.entries(formats).map(([value, text]) => el("option", { value }, text)));
  const fetching = (text, changes, kind) => button(text, async ({ target }) => {
    fill(target, "Preparing…").disabled = true;
    try {
      const response = await send("export", { format: format.value, changes });
      const [href, file] = [URL.createObjectURL(await response.blob()), response.headers.get("Content-Disposition").split("=")[1]];
      el("a", { href, download: file }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    } catch (error) {
      complain(error);
    }
    fill(target, text).disabled = false;
  }, kind);
  return el(".row.download", {}, format, fetching("Download the cleaned file", false, "primary"), fetching("Changes only", true));
}

export function overviewPage() {
  const [body, shown] = [el(".stack"), { single: false }];
  const reload = () => load(body, async () => {
    const overview = await ask("overview");
    showTies(overview.progress.disagreements);
    return [
      el(".tiles", {}, remaining(overview), hitRate(overview.progress), reviewed(overview.progress)),
      confused(overview.confused),
      people(),
      batches(overview, shown, reload),
      nights(overview.nights),
    ];
  });
  reload();
  return el(".stack", {}, el(".row.spread", {}, el("h1", {}, "Overview"), session.owner && download()), body);
}
