// The questions in hand. They are fetched ahead, so the next one never waits for the server.

import { ask } from "./api.js";
import { same } from "./dom.js";
import { post, unsavedIds } from "./outbox.js";

const [FIRST, FEWEST, MOST] = [4, 12, 48];
const RENEW_MS = 60000;

export const hand = {
  mode: ["worst", "random"].includes(localStorage.mode) ? localStorage.mode : "mixed",
  cards: [],
  // { card, action, label, batch }, where a skip has no action.
  steps: [],
  // The server's last answer, which also tells of the team.
  deal: null,
  fetching: false,
  error: null,
  onchange() {},
};
let [size, dealtAt, turn, again] = [FEWEST, 0, 0, false];

export const skipped = () => hand.steps.filter((step) => !step.action).map((step) => step.card.id);
export const corrects = (step) => step.action === "label" && !same(step.label, step.card.label);

// Where one verdict closes an example, those given since the last deal count at once.
export function progress() {
  if (!hand.deal) return {};
  const since = hand.steps.filter((step) => step.action && (step.batch ?? Infinity) > hand.deal.last_batch);
  return { ...hand.deal.progress, done: hand.deal.progress.done + (hand.deal.reviewers_wanted === 1 ? since.length : 0) };
}

export async function refill() {
  again = hand.fetching;
  if (hand.fetching) return;
  const [asked, unsaved] = [turn, unsavedIds()];
  const known = [...hand.cards.map((card) => card.id), ...unsaved];
  // A reviewer who is waiting gets a few at once, and the rest behind them.
  const first = !hand.cards.length && !dealtAt;
  const count = Math.min(100, (first ? FIRST : size) + unsaved.length);
  Object.assign(hand, { fetching: true, error: null }).onchange();
  try {
    const deal = await ask("questions", { count, mode: hand.mode, in_hand: known, skipped: skipped() });
    if (asked === turn) {
      // The one on the screen stays. Of the others, some may have gone to another reviewer.
      const kept = hand.cards.filter((card, place) => !place || card.returned || deal.ids.includes(card.id));
      hand.cards = [...kept, ...deal.cards.filter((card) => !kept.some((other) => other.id === card.id))];
      hand.deal = deal;
      dealtAt = Date.now();
      again ||= (first || hand.cards.length < size / 2) && deal.ids.length === count && count < 100;
    }
  } catch (error) {
    [hand.error, again] = [error, false];
  }
  hand.fetching = false;
  if (again || asked !== turn) refill();
  else hand.onchange();
}

function topUp() {
  // This reviewer is quicker than the ranking.
  if (hand.fetching && hand.steps.length > FIRST && hand.cards.length < 3) size = Math.min(MOST, size + 6);
  if (!hand.fetching && (hand.cards.length <= (size * 2) / 3 || Date.now() - dealtAt > RENEW_MS)) refill();
  hand.onchange();
}

function saved() {
  if (!unsavedIds().length && (hand.error || !hand.cards.length)) refill();
  hand.onchange();
}

export function answer(action, label = null) {
  const card = hand.cards.shift();
  const step = { card, action, label, batch: null };
  hand.steps.push(step);
  const save = async () => {
    step.batch = (await ask("verdict", { seq: card.seq, shown: card.label, action, label })).batch;
  };
  if (action) {
    post(card.id, save, (ok) => {
      if (!ok) hand.steps = hand.steps.filter((other) => other !== step);
      saved();
    });
  }
  topUp();
}

export function back() {
  const step = hand.steps.pop();
  hand.cards = [{ ...step.card, returned: true }, ...hand.cards.filter((card) => card.id !== step.card.id)];
  if (step.action) post(step.card.id, async () => step.batch && ask("retract", { batch: step.batch }), refill);
  hand.onchange();
}

// For a new mode, and for a reviewer who comes back from changing labels on another page.
export function dealAfresh(mode = hand.mode) {
  localStorage.mode = mode;
  Object.assign(hand, { mode, cards: [] });
  [turn, dealtAt] = [turn + 1, 0];
  refill();
}

export function askSkipped() {
  hand.steps = hand.steps.filter((step) => step.action);
  refill();
}
