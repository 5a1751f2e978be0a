// What speaks for an example's label, and for the likeliest other.

import { chip, el, name } from "./dom.js";
import { userText } from "./text.js";

const SIDES = ["given", "suggested"];

export function evidence({ sides }) {
  return el(".pair.evidence", {}, sides.map((side, place) => el("section.side.stack", {},
    el("h3", {}, "Speaks for ", name(side.label)),
    side.words.length ? el(".row", {}, side.words.map((word) => chip(word, SIDES[place]))) : el("p.dim", {}, "No word stands out."),
    side.similar.length > 0 && el("h3", {}, "Similar texts with this label"),
    side.similar.map((text) => userText(text, "clamped")),
  )));
}
