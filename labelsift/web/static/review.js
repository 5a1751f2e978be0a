// One question at a time.

import { session } from "./api.js";
import { button, el, fill, loading, name, number, percent, plural, same, state } from "./dom.js";
import { evidence, marked } from "./evidence.js";
import { answer, askSkipped, back, corrects, dealAfresh, hand, progress, refill, skipped } from "./hand.js";
import { pick } from "./picker.js";
import { showTies } from "./settle.js";

const MODES = {
  mixed: ["Balanced", "Doubtful, instructive and random questions: the best ranking in the long run"],
  worst: ["Worst first", "Only the most doubtful: the most errors found right now"],
  random: ["Random", "A fair sample, to estimate how many wrong labels remain"],
};
const WHYS = {
  doubtful: "Among the most doubtful",
  informative: "The model is unsure, and will learn from you",
  random: "Drawn at random, to estimate what remains",
  "second opinion": "A second opinion: the first is hidden from you",
};
const LONG_TEXT = 240;

function keyed(key, kind, onclick, ...content) {
  const properties = { type: "button", "data-key": key, ariaKeyShortcuts: key, onclick };
  return el(`button.${kind}`, properties, content, el("kbd", { ariaHidden: true }, key.toUpperCase()));
}

const undoButton = () => Object.assign(keyed("u", "", back, "Undo"), { disabled: !hand.steps.length });

function dock(card) {
  const other = card.sides[1]?.label;
  const choice = (key, kind, verb, label) =>
    keyed(key, `choice.${kind}`, () => answer("label", label), el("small", {}, verb), el("strong", {}, name(label)));
  // The question may be another by then, if the page was left and opened again.
  const picked = (label) => hand.cards[0] === card && answer("label", label);
  const picking = () => pick(session.tags ? "Choose the tags" : "Choose the label", picked, { tags: card.label });
  return el(".dock", {},
    el(".pair", {},
      choice("k", "given", "Keep", card.label),
      other && (same(other, card.suggested) ? choice("a", "suggested", "Accept the suggestion", other) : choice("a", "", "Take the next best", other))),
    el(".others", {},
      keyed("l", "", picking, session.tags ? "Edit tags" : "Other label"),
      keyed("m", "", () => answer("ambiguous"), "Ambiguous"),
      keyed("d", "", () => answer("drop"), "Drop"),
      keyed("s", "", () => answer(null), "Skip"),
      undoButton()));
}

function question(card) {
  const facts = [WHYS[card.why], card.score !== null && `score ${card.score.toFixed(2)}`, card.copies > 1 && `${number(card.copies)} copies`];
  const long = card.text.length > LONG_TEXT;
  return [
    el("article.card.question.stack", { "data-id": card.id },
      el(".row.spread.meta.dim", {}, el("span", {}, facts.filter(Boolean).join(" · ")), el("bdi", { title: card.id }, card.id)),
      el(`.text.${long ? "long" : ""}`, { tabIndex: long ? 0 : -1, ariaLive: "polite" }, el("div", { dir: "auto" }, marked(card)))),
    dock(card),
    evidence(card),
  ];
}

function noQuestion() {
  if (hand.fetching) return loading("Ranking the labels…");
  if (hand.error) return state("No questions could be fetched", hand.error.message, button("Try again", refill), undoButton());
  const left = skipped().length;
  const advice = hand.deal.held_by_others
    ? `Other reviewers hold ${plural(hand.deal.held_by_others, "question")}, which may come back or need a second opinion`
    : left ? "Only those that you skipped are left" : "The overview shows what came of your review";
  const more = left ? button(`Ask the ${number(left)} skipped again`, askSkipped) : button("Check again", refill);
  return state("Nothing left to ask", advice, more, undoButton());
}

function tally() {
  const given = hand.steps.filter((step) => step.action);
  const wrong = given.filter(corrects).length;
  const { done, target } = progress();
  const team = hand.deal && (target ? `${number(done)} of ${number(target)} done` : `${number(done)} done in all`);
  const own = given.length && `you: ${number(given.length)} reviewed, ${number(wrong)} corrected (${percent(wrong / given.length)})`;
  return [el("span.dim", {}, [team, own].filter(Boolean).join(" · ")), target && el("progress", { max: target, value: done, ariaLabel: "Progress" })];
}

function lastStep() {
  const step = hand.steps.at(-1);
  if (!step?.action) return step && "Skipped the last one";
  const did = { ambiguous: "Marked ambiguous", drop: "Dropped" }[step.action] ?? [corrects(step) ? "Changed to " : "Kept ", name(step.label)];
  return [did, step.batch ? " · saved" : " · saving…"];
}

function advice() {
  const { done, target, stopped_paying } = progress();
  if (target && done >= target) return "The target is reached. You can stop here, or go on.";
  return stopped_paying && "Few of the last 20 doubts were right: further review has stopped paying.";
}

export function reviewPage(query, signal) {
  const [counts, hint, body, last] = [el(".tally"), el("p.advice"), el(".stack"), el("p.dim.last", { role: "status" })];
  const choose = ({ target, detail }) => {
    // After a click, the next key would draw a focus ring here.
    if (detail) target.blur();
    dealAfresh(target.value);
  };
  const modes = Object.entries(MODES).map(([mode, [text, title]]) => el("button", { title, value: mode, onclick: choose }, text));
  let drawn = null;

  hand.onchange = () => {
    if (hand.deal) showTies(hand.deal.progress.disagreements);
    if (signal.aborted) return;
    modes.forEach((each) => (each.ariaPressed = each.value === hand.mode));
    fill(counts, tally());
    fill(hint, advice()).hidden = !advice();
    fill(last, lastStep());
    const card = hand.cards[0];
    if (card && card === drawn) return;
    const focused = document.activeElement.dataset.key;
    fill(body, card ? question(card) : noQuestion());
    body.insertBefore(last, body.querySelector(".evidence"));
    if (focused) body.querySelector(`[data-key="${focused}"]`)?.focus();
    scrollTo(0, 0);
    drawn = card;
  };

  addEventListener("keydown", (event) => {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    // On a keyboard of another script, the key's place stands for its letter.
    const letter = (/^[a-z]$/i.test(event.key) ? event.key : (/^Key(.)$/.exec(event.code)?.[1] ?? "")).toLowerCase();
    const target = body.querySelector(`[data-key="${letter === "b" ? "u" : letter}"]`);
    if (!target) return;
    event.preventDefault();
    target.click();
  }, { signal });

  dealAfresh();
  hand.onchange();
  return el(".review.stack", {}, el(".row.spread", {}, counts, el(".switch", { role: "group", ariaLabel: "Questions" }, modes)), body, hint);
}
