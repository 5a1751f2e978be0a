// Signing in, and showing the page that the address names.

import { ask, session } from "./api.js";
import { browsePage } from "./browse.js";
import { button, el, fill, loading, modal, name, state } from "./dom.js";
import { overviewPage } from "./overview.js";
import { reviewPage } from "./review.js";
import { settlePage } from "./settle.js";

const PAGES = { review: reviewPage, browse: browsePage, settle: settlePage, overview: overviewPage };
const main = document.querySelector("main");
let leaving = new AbortController();

function rename() {
  const field = el("input", { value: session.name, required: true, maxLength: 80, pattern: ".*\\S.*", ariaLabel: "Your name" });
  const onsubmit = (event) => {
    event.preventDefault();
    localStorage.reviewer = field.value.replace(/[\p{C}\p{Z}]+/gu, " ").trim();
    location.reload();
  };
  const dialog = modal("Your name", "", el("form.stack", { onsubmit },
    el("h2", {}, "Who is reviewing?"),
    el("p.dim", {}, "Verdicts are kept under this name, and each name gets its own questions."),
    field,
    el(".row", {}, el("button.primary", {}, "Continue"), button("Cancel", () => dialog.close(), "quiet")),
  ));
  field.select();
}

function show() {
  leaving.abort();
  leaving = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  const [asked, query] = location.hash.slice(1).split("?");
  const page = Object.hasOwn(PAGES, asked) ? asked : "review";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${page}` ? "page" : null;
  const unaudited = !session.audited && (page === "review" || page === "browse");
  fill(main, unaudited
    ? state("No scores yet", "run `labelsift audit` on this store to rank its labels", button("Check again", start))
    : PAGES[page](new URLSearchParams(query), leaving.signal));
}

async function start() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("key");
  if (secret) {
    localStorage.secret = secret;
    history.replaceState(null, "", "/");
    // Another reviewer's questions and steps may be in memory.
    if (session.name) return location.reload();
  }
  fill(main, loading());
  try {
    Object.assign(session, await ask("session"));
    if (session.key) localStorage.secret = session.key;
  } catch (error) {
    return fill(main, error.status === 401
      ? state("You need a link", error.message)
      : state("That did not load", error.message, button("Try again", start)));
  }
  document.title = `${session.store} · labelsift`;
  document.getElementById("store").textContent = session.store;
  document.querySelector("nav").hidden = false;
  const who = fill(document.getElementById("who"), name(session.name), session.by_link ? session.owner && " (owner)" : " ✎");
  Object.assign(who, { hidden: false, disabled: session.by_link, onclick: rename, title: session.by_link ? "" : "Change your name" });
  show();
}

addEventListener("hashchange", () => (session.name && !location.hash.startsWith("#key=") ? show() : start()));
start();
