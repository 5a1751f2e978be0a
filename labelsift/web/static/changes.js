// Changes to many labels, each with its way back, and keeping the pages up to date with them.

import { send } from "./api.js";
import { button, complain, notify, plural, warn } from "./dom.js";

const changes = new EventTarget();

// Calls `reload` after each change or undo, until the page is left. A notice's Undo may outlive the page that it began on.
export const afterEachChange = (reload, signal) => changes.addEventListener("change", reload, { signal });

export const onReturnToTab = (reload, signal) =>
  document.addEventListener("visibilitychange", () => document.hidden || reload(), { signal });

async function sendChange(route, body, announce) {
  try {
    const answer = await send(route, body);
    announce(answer.body);
    answer.warnings.forEach(warn);
  } catch (error) {
    complain(error);
  }
  changes.dispatchEvent(new Event("change"));
}

// A reviewer takes back a verdict of their own with the route "retract".
export const undo = (batch, route = "undo") => sendChange(route, { batch }, () => notify(`Batch ${batch} is undone`));

export const makeSnapshot = (name) => sendChange("snapshot", { name }, (made) => notify(`The snapshot ${made.name} holds ${plural(made.examples, "example")}`));

// `order` has `to` or `drop`. The rows say which versions were shown.
export function change(rows, order) {
  const examples = Object.fromEntries(rows.map((row) => [row.id, row.seq]));
  return sendChange("relabel", { examples, ...order }, ({ batch, changes: count }) => {
    if (!batch) return notify("Nothing changed: those examples were like that already");
    const action = button("Undo", () => undo(batch));
    notify(`${order.drop ? "Dropped" : "Relabelled"} ${plural(count, "example")} in batch ${batch}`, { action });
  });
}
