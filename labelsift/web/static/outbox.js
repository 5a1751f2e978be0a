// Saving verdicts in order, behind the reviewer's back, and saying so when that fails.

import { el, fill, notify, plural, sentence } from "./dom.js";

const RETRY_MS = 1500;
const banner = document.getElementById("unsaved");
const waiting = [];

export const unsavedIds = () => waiting.map((job) => job.id);

async function work() {
  while (waiting.length) {
    const job = waiting[0];
    try {
      await job.save();
    } catch (error) {
      // An answer that was cut short has no status either. Sending one twice does no harm.
      if (error.passing ?? true) {
        const head = el("strong", {}, `${plural(waiting.length, "answer")} not saved yet. `);
        fill(banner, head, sentence(error.message), " Keep this page open: it goes on trying.").hidden = false;
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
        continue;
      }
      notify(`Your answer on ${job.id} was not saved: ${error.message}`, { failed: true });
      job.refused = true;
    }
    waiting.shift();
    banner.hidden = true;
    job.ended(!job.refused);
  }
}

export function post(id, save, ended) {
  if (waiting.push({ id, save, ended }) === 1) work();
}

addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
