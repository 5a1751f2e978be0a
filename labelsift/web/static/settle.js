// The examples on which the reviewers are tied.

import { ask, session } from "./api.js";
import { change } from "./changes.js";
import { button, chip, el, load, name, number, plural, spelt, state } from "./dom.js";
import { outcome } from "./example.js";
import { pick } from "./picker.js";

export function showTies(count) {
  Object.assign(document.getElementById("tied"), { textContent: number(count), hidden: !count || !session.owner });
}

function tie(example, reload) {
  const settle = (order) => change({ ids: [example.id], settling: true, ...order }, reload);
  const labels = [...example.verdicts.map((verdict) => verdict.label), example.label].filter(Boolean);
  const choices = [...new Map(labels.map((label) => [spelt(label), label])).values()];
  return el("article.card.stack.tie", { "data-id": example.id },
    el("p.text", { dir: "auto" }, example.text),
    el(".row.dim.said", {}, el("span", {}, "Was ", chip(example.label, "given")),
      example.verdicts.map((verdict) => el("span", {}, name(verdict.reviewer), " chose ", outcome(verdict)))),
    session.owner && el(".row", {},
      choices.map((to) => button(["Settle as ", el("strong", {}, name(to))], () => settle({ to }))),
      button("Other…", () => pick("Settle as", (to) => settle({ to }), { tags: example.label })),
      button("Drop", () => settle({ drop: true }))));
}

export function settlePage() {
  const page = el(".review.stack");
  const reload = () => load(page, async () => {
    const { count, rows } = await ask("disagreements");
    showTies(count);
    if (!count) return state("No disagreements", `When ${session.owner ? "reviewers are" : "you and another reviewer are"} tied on an example, it waits here to be settled`);
    const advice = session.owner ? "Your choice is final, unless you undo it. Another reviewer's verdict also breaks a tie." : "The owner settles these, or another reviewer breaks the tie.";
    return [el("div", {}, el("h1", {}, plural(count, "disagreement")), el("p.dim", {}, advice)), rows.map((row) => tie(row, reload))];
  });
  reload();
  return page;
}
