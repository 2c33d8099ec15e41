// Turns clicks into moves. The server lists, for each legal move, the series of clicks that make it.

import { isSpot, liesIn, magnify, over, overlays } from "./board.js";
import { $, element } from "./elements.js";
import { setDisabled } from "./input.js";

let frame, play, clicked, hint;

export function offer(newFrame, onMove) {
  [frame, play, clicked, hint] = [newFrame, onMove, [], undefined];
  refresh();
}

// Outlines one choice, or none. A hint may arrive late, so the selection and focus do not change.
export function pointOut(choice, rank) {
  hint = choice && { ...choice, rank };
  markHint();
}

export const playOutlined = () => play(hint.move);

function markHint() {
  const [hinted, ...later] =
    hint?.ways.find((way) => startsWith(way, clicked))?.slice(clicked.length) ?? [];
  setDisabled($("play-hint"), !hinted); // Clicks towards another move remove the outline.
  for (const button of document.querySelectorAll("button.next")) {
    if (button.dataset.click === hinted) button.dataset.hint = hint.rank;
    else delete button.dataset.hint;
  }
  for (const outline of $("targets").querySelectorAll(".advised")) outline.remove();
  $("targets").append(...overlays(later, "advised"));
}

// Returns whether anything was selected.
export function startOver() {
  if (!clicked?.length) return false;
  select([]);
  return true;
}

// The focus moves on only to the board, because pressing a bar button by accident can be costly.
// When a move is taken back, the focus returns to where that move began.
function select(clicks) {
  const [first] = clicked;
  const isByKeyboard = document.activeElement.matches(":is(#targets, #buttons) :focus-visible");
  clicked = clicks;
  refresh();
  if (!isByKeyboard) return;
  const wanted = clicks.length ? "#targets .next" : `.next[data-click="${CSS.escape(first)}"]`;
  document.querySelector(wanted)?.focus({ preventScroll: true });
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

// Makes a button that selects `clicks`, or makes the move if those clicks complete one.
function control(name, clicks, className) {
  const choice = madeBy(clicks);
  const button = element("button", { className, title: choice?.label ?? "" });
  button.dataset.click = name;
  button.onclick = () => (choice ? play(choice.move) : select(clicks));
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
  const inner = clicked.length ? [...following(clicked.slice(0, 1))] : [];
  const isMagnified = inner.length > 0 && inner.every((name) => liesIn(name, clicked[0]));
  magnify(isMagnified ? clicked[0] : undefined, inner);
  if (!frame.choices.length) return;
  $("prompt").textContent = frame.prompts[clicked.join("|")];
  const next = following(clicked);
  for (const name of next) control(name, [...clicked, name], "next");
  for (const name of following([])) {
    if (!isSpot(name) || next.has(name) || clicked.includes(name)) continue;
    control(name, [name], "other").tabIndex = isMagnified ? -1 : 0; // The close-up may cover it.
  }
  clicked.forEach((name, place) => {
    if (isSpot(name)) control(name, clicked.slice(0, place), "chosen");
  });
  if (clicked.length) control("Cancel", [], "");
  markHint();
}
