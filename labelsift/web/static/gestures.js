// One gesture is one action, on every page.
//
// After an action, the next text or row takes the place of the last. The second half of a double click, or the repeat
// of a held key, would then act on something that nobody has read.

// A browser counts a mouse's double click itself, but not always a finger's double tap.
const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_PIXELS = 40;
const ACTING = "button, [role=option]";
let lastAction = null;
let heldKey = null;

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function repeatsLastAction(event) {
  if (!lastAction) return false;
  const near = Math.hypot(event.clientX - lastAction.clientX, event.clientY - lastAction.clientY) < DOUBLE_TAP_PIXELS;
  return near && (event.detail > 1 || event.timeStamp - lastAction.timeStamp < DOUBLE_TAP_MS);
}

addEventListener("click", (event) => {
  // A click that a key caused has no `detail`.
  if (!event.detail) return;
  if (repeatsLastAction(event)) swallow(event);
  else lastAction = event.target.closest(ACTING) && event;
}, { capture: true });

// A key may repeat only in the text field where it was first pressed, and Enter never does.
addEventListener("keydown", (event) => {
  if (!event.repeat) {
    heldKey = event;
    return;
  }
  const typing = event.target.matches("input") && event.target === heldKey?.target;
  const acts = event.key === "Enter" || (event.key.length === 1 && !typing);
  if (acts) swallow(event);
}, { capture: true });
