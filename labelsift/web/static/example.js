// One example, with its evidence and history.

import { ask, session } from "./api.js";
import { change } from "./changes.js";
import { button, chip, el, labelPair, load, modal, name, note, number, when } from "./dom.js";
import { evidence, judgesAnswers } from "./evidence.js";
import { pick } from "./picker.js";
import { exampleText } from "./text.js";

export const outcome = ({ action, label }) => (action === "label" ? chip(label) : chip(action === "drop" ? "[drop]" : "[ambiguous]"));

function deed(step) {
  if (step.action === "edit") return " edited the text";
  return step.action === "vote" ? [" voted ", chip(step.label)] : [" chose ", outcome(step)];
}

function history(example) {
  const votes = Object.entries(example.votes ?? {});
  return el("ol.history", {},
    el("li", {}, "Given as ", chip(example.given_label), example.annotator && [" by ", name(example.annotator)]),
    votes.length > 1 && votes.map(([who, label]) => el("li", {}, name(who), " voted ", chip(label))),
    example.history.map((step) => el(`li.${step.undone ? "undone" : ""}`, {},
      el("span.what", {}, name(step.by), deed(step), note(step.note)),
      el("span.dim", {}, ` batch ${step.batch} · `, when(step.time), step.reason && [" · ", name(step.reason)], step.undone && " · undone"))),
    example.blind && el("li.dim", {}, "The rest is hidden until this example has its second opinion."));
}

function described(example, relabel) {
  const facts = [
    example.score !== null && `score ${example.score.toFixed(2)}`, example.copies > 1 && `${number(example.copies)} copies`,
    example.split && `split ${example.split}`, example.dropped && "dropped",
  ];
  return [
    el(".reading", { tabIndex: 0 }, exampleText(example)),
    el(".row", {}, labelPair(example.label, example.suggested), el("span.dim", {}, facts.filter(Boolean).join(" · ")),
      session.owner && button("Relabel…", relabel)),
    judgesAnswers(example),
    evidence(example),
    el("h3", {}, "History"),
    history(example),
  ];
}

// `copies` says whether the owner's relabelling also covers the example's copies.
export function showExample(id, copies = true) {
  const body = el(".stack.detail");
  const head = el(".row.detail", {}, el("h2", {}, "Example ", name(id)), button("Close", () => dialog.close()));
  const dialog = modal("Example", "wide", el(".stack", {}, head, body));
  load(body, async () => {
    const example = await ask("example", { id });
    const relabel = (to) => {
      dialog.close();
      change([example], { to, copies });
    };
    return described(example, () => pick("Relabel as", relabel, { about: example }));
  });
}
