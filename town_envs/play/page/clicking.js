// Turns clicks into moves. The server lists, for each legal move, the series of clicks that make it.

import { isSpot, liesIn, magnify, over, overlays } from "./board.js";
import { $, element } from "./elements.js";

let frame, play, clicked, hint;

export function offer(newFrame, onMove) {
  [frame, play, clicked, hint] = [newFrame, onMove, [], undefined];
  refresh();
}

// Outlines one choice on the board, or none. It may come late, so it leaves the selection and focus.
export function pointOut(choice, rank) {
  hint = choice && { ways: choice.ways, rank };
  markHint();
}

function markHint() {
  const [hinted, ...later] =
    hint?.ways.find((way) => startsWith(way, clicked))?.slice(clicked.length) ?? [];
  for (const button of document.querySelectorAll("button.next")) {
    if (button.dataset.click === hinted) button.dataset.hint = hint.rank;
    else delete button.dataset.hint;
  }
  for (const outline of $("targets").querySelectorAll(".advised")) outline.remove();
  $("targets").append(...overlays(later, "advised"));
}

// Answers whether anything was selected.
export function startOver() {
  if (!clicked?.length) return false;
  clicked = [];
  refresh();
  return true;
}

const startsWith = (way, clicks) => clicks.every((click, place) => way[place] === click);

const madeBy = (clicks) =>
  frame.choices.find(({ ways }) =>
    ways.some((way) => way.length === clicks.length && startsWith(way, clicks)),
  );

function following(clicks) {
  const ways = frame.choices.flatMap(({ ways }) => ways).filter((way) => startsWith(way, clicks));
  return new Set(ways.map((way) => way[clicks.length]));
}

// While the pointer or the focus is on `button`, tint the spots that it leads to.
function preview(button, names) {
  button.onmouseenter = button.onfocus = () => $("marks").replaceChildren(...overlays(names, "lit"));
  button.onmouseleave = button.onblur = () => $("marks").replaceChildren();
}

// A button that leaves `clicks` as the clicks so far, or makes the move that they complete.
function control(name, clicks, className) {
  const choice = madeBy(clicks);
  const button = element("button", { className, title: choice?.label ?? "" });
  button.dataset.click = name;
  button.onclick = (event) => {
    if (event.detail > 1) return;
    if (choice) return play(choice.move);
    clicked = clicks;
    refresh();
    // The keyboard is led on to the board only: a button in the bar may cost something.
    if (event.detail === 0 && clicks.length) $("targets").querySelector(".next")?.focus();
  };
  if (isSpot(name)) {
    if (className !== "chosen") preview(button, choice?.marks ?? following(clicks));
    button.ariaLabel = frame.spots[name].label;
    $("targets").append(over(name, button));
  } else {
    button.append(name);
    $("buttons").append(button);
  }
  return button;
}

function refresh() {
  for (const id of ["targets", "buttons", "marks"]) $(id).replaceChildren();
  // From the prompt, Enter does nothing and Tab reaches the bar's buttons and then the board.
  if (document.activeElement === document.body) $("prompt").focus({ preventScroll: true });
  const inner = clicked.length ? [...following(clicked.slice(0, 1))] : [];
  magnify(inner.every((name) => liesIn(name, clicked[0])) ? clicked[0] : undefined, inner);
  if (!frame.choices.length) return;
  $("prompt").textContent = frame.prompts[clicked.join("|")];
  const next = following(clicked);
  for (const name of next) control(name, [...clicked, name], "next");
  for (const name of following([])) {
    if (isSpot(name) && !next.has(name) && !clicked.includes(name)) control(name, [name], "other");
  }
  clicked.forEach((name, place) => {
    if (isSpot(name)) control(name, clicked.slice(0, place), "chosen");
  });
  if (clicked.length) control("Cancel", [], "");
  markHint();
}
