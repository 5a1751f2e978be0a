// The owner's changes, each with its way back.

import { ask } from "./api.js";
import { button, complain, notify, plural } from "./dom.js";

export async function undo(batch, changed, route = "undo") {
  await ask(route, { batch }).then(() => notify(`Batch ${batch} is undone`), complain);
  changed();
}

// `order` has `ids`, and `to` or `drop`.
export async function change(order, changed) {
  try {
    const { batch, changes } = await ask("relabel", order);
    const action = batch && button("Undo", () => undo(batch, changed));
    notify(batch ? `${order.drop ? "Dropped" : "Relabelled"} ${plural(changes, "example")} in batch ${batch}` : "Nothing changed", { action });
    changed();
  } catch (error) {
    complain(error);
  }
}
