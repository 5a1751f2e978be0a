// What speaks for an example's label, and for the likeliest other.

import { chip, el, name } from "./dom.js";

const KINDS = ["given", "suggested"];
const escaped = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

// Only whole words are marked, in scripts that have them: marked fragments make a text hard to read.
export function marked({ text, sides }) {
  const whole = (word) => (UNSPACED.test(word) ? escaped(word) : `(?<![\\p{L}\\p{M}\\p{N}])${escaped(word)}(?![\\p{L}\\p{M}\\p{N}])`);
  if (!sides.length) return text;
  const groups = sides.map((side) => `(${side.words.map(whole).join("|") || "(?!)"})`);
  const parts = text.split(new RegExp(groups.join("|"), "iu"));
  return parts.map((part, place) => (part && place % 3 ? el(`mark.${KINDS[(place % 3) - 1]}`, {}, part) : part));
}

export function evidence({ sides }) {
  return el(".pair.evidence", {}, sides.map((side, place) => el("section.side.stack", {},
    el("h3", {}, "Speaks for ", name(side.label)),
    side.words.length ? el(".row", {}, side.words.map((word) => chip(word, KINDS[place]))) : el("p.dim", {}, "No word stands out."),
    side.similar.length > 0 && el("h3", {}, "Similar texts with this label"),
    side.similar.map((text) => el("p.text.clamped", { dir: "auto" }, text)),
  )));
}
