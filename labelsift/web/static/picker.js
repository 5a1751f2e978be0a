// Choosing a label, or several tags, by typing.

import { session } from "./api.js";
import { button, chip, el, fill, modal, name } from "./dom.js";

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function matching(labels, typed) {
  const wanted = folded(typed).trim();
  const place = (label) => (folded(label) === wanted ? 0 : folded(label).startsWith(wanted) ? 1 : 2);
  const found = labels.filter((label) => wanted.split(/\s+/).every((word) => folded(label).includes(word)));
  return found.sort((a, b) => place(a) - place(b));
}

// Calls `done` with the label or the sorted tags, unless it is cancelled. `tags` are ticked to begin with.
export function pick(title, done, { tags = [], several = session.tags } = {}) {
  const ticked = new Set(several ? tags : []);
  const labels = [...new Set([...ticked, ...session.labels])];
  const list = el("ul.options", { id: "options", role: "listbox", ariaLabel: "Labels", ariaMultiSelectable: several, tabIndex: -1 });
  const [count, chosen] = [el("span.dim", { role: "status" }), el(".row", { hidden: !several })];
  let [found, cursor] = [labels, 0];

  function finish(value) {
    dialog.close();
    done(value);
  }

  function choose(label) {
    if (!several) return finish(label);
    if (!ticked.delete(label)) ticked.add(label);
    [field.value, found, cursor] = ["", labels, labels.indexOf(label)];
    field.focus();
    draw();
  }

  function draw() {
    fill(list, found.map((label, place) => el(`li.${place === cursor ? "active" : ""}`, {
      id: `option-${place}`, role: "option", ariaSelected: several ? ticked.has(label) : place === cursor, onclick: () => choose(label),
    }, name(label))));
    fill(chosen, ticked.size ? [...ticked].map((tag) => chip(tag, "suggested")) : el("span.dim", {}, "No tags"));
    count.textContent = found.length ? `${found.length} of ${labels.length}` : "Nothing matches: try fewer letters";
    field.setAttribute("aria-activedescendant", `option-${cursor}`);
    list.children[cursor]?.scrollIntoView({ block: "nearest" });
  }

  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) {
      cursor = Math.max(0, Math.min(found.length - 1, cursor + step));
      draw();
    } else if (several && (event.ctrlKey || event.metaKey)) save();
    else if (found.length) choose(found[cursor]);
  }

  function oninput() {
    [found, cursor] = [matching(labels, field.value), 0];
    draw();
  }

  const save = () => finish([...ticked].sort());
  const field = el("input", {
    role: "combobox", ariaLabel: title, ariaExpanded: true, "aria-controls": "options", placeholder: "Type to narrow",
    autocomplete: "off", autocapitalize: "off", dir: "auto", onkeydown, oninput,
  });
  const dialog = modal(title, "", el(".stack", {}, el("h2", {}, title), field, chosen, list, el(".row.spread", {},
    count,
    el(".row", {}, button("Cancel", () => dialog.close(), "quiet"), several && button(["Save ", el("kbd", {}, "Ctrl Enter")], save, "primary")),
  )));
  draw();
}
