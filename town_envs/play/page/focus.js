// Keeps the keyboard's focus on the page, and in sight.

import { $ } from "./elements.js";

const PIXELS_OF_MARGIN = 8; // Room for an outline.

let focused;

export const isShown = (element) => element.getClientRects().length > 0;

// Scrolls just far enough that `element` is on the screen, and under none of the sticky cards.
export function reveal(element) {
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
  const belowTop = (box, card) => Math.min(box.top - card.bottom - PIXELS_OF_MARGIN, 0);
  const aboveBottom = (box, card) => Math.max(box.bottom - card.top + PIXELS_OF_MARGIN, 0);
  for (const [card, distance] of [[$("advice"), aboveBottom], [$("bar"), belowTop]]) {
    if (!card || element.closest("#bar") || card.contains(element)) continue;
    const [box, cover] = [element, card].map((each) => each.getBoundingClientRect());
    const isSticky = getComputedStyle(card).position === "sticky";
    if (isSticky && overlap(box, cover)) scrollBy(0, distance(box, cover));
  }
}

const overlap = (one, other) =>
  one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;

// Scroll only for keyboard focus. After a click, scrolling would move the button from the pointer.
export function revealFocus() {
  const control = document.querySelector(":focus-visible");
  if (!control || $("notices").contains(control)) return;
  reveal(control);
  const { top, bottom } = control.getBoundingClientRect();
  $("notices").classList.toggle("raised", top + bottom > innerHeight);
}

addEventListener("focusin", ({ target }) => {
  focused = target;
  revealFocus();
});

// When the focused control is removed, the focus moves to a line of text, where Enter does nothing.
new MutationObserver(() => {
  if (!focused || isShown(focused)) return;
  [...document.querySelectorAll(".focus-home")].find(isShown)?.focus({ preventScroll: true });
}).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "class"] });
