// Turns clicks into moves. The server lists, for each legal move, the series of clicks that make it.

import { $, element } from "./frame.js";

let frame, play, clicked, hinted;

export function offer(newFrame, onMove) {
  [frame, play, clicked, hinted] = [newFrame, onMove, [], []];
  refresh();
}

export function showHints(moves) {
  hinted = moves.map((move) => frame.choices.find((choice) => choice.move === move));
  clicked = [];
  refresh();
}

export function startOver() {
  if (!clicked?.length) return;
  clicked = [];
  refresh();
}

const startsWith = (way, clicks) => clicks.every((click, place) => way[place] === click);

const madeBy = (clicks) =>
  frame.choices.find(({ ways }) =>
    ways.some((way) => way.length === clicks.length && startsWith(way, clicks)),
  );

function following(clicks, choices = frame.choices) {
  const ways = choices.flatMap((choice) => choice.ways).filter((way) => startsWith(way, clicks));
  return new Set(ways.map((way) => way[clicks.length]));
}

function over(name, made) {
  const [x, y, width, height] = frame.spots[name].box;
  const [across, down] = frame.size.map((length) => (part) => `${(100 * part) / length}%`);
  Object.assign(made.style, {
    left: across(x), top: down(y), width: across(width), height: down(height),
  });
  return made;
}

// While the pointer or the focus is on `button`, tint the spots that it leads to.
function preview(button, names) {
  const spots = [...names].filter((name) => name in frame.spots);
  button.onmouseenter = button.onfocus = () =>
    $("marks").replaceChildren(...spots.map((name) => over(name, element("div"))));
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
    if (event.detail === 0) $("stage").querySelector(".next")?.focus();
  };
  if (name in frame.spots) {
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
  $("hints").replaceChildren(...hinted.map(hintLine));
  if (!frame.choices.length) return;
  $("prompt").textContent = frame.prompts[clicked.join("|")];
  const next = following(clicked);
  for (const name of following([])) {
    const isOther = name in frame.spots && !next.has(name) && !clicked.includes(name);
    if (isOther) control(name, [name], "other");
  }
  for (const name of next) {
    const ranks = hinted.flatMap((choice, place) =>
      following(clicked, [choice]).has(name) ? [place + 1] : [],
    );
    const button = control(name, [...clicked, name], "next");
    if (ranks.length) button.dataset.hint = ranks.join(", ");
  }
  clicked.forEach((name, place) => {
    if (name in frame.spots) control(name, clicked.slice(0, place), "chosen");
  });
  if (clicked.length) control("Cancel", [], "");
  else hinted.forEach(markDestination);
}

// Where a hinted move ends, while its first click is still to be made.
function markDestination({ ways: [way] }, place) {
  const name = way.at(-1);
  if (way.length === 1 || !(name in frame.spots)) return;
  const marked = [...$("targets").querySelectorAll(".destination")];
  const mark = marked.find((known) => known.dataset.spot === name)
    ?? over(name, element("div", { className: "destination" }));
  mark.dataset.spot = name;
  mark.dataset.hint = [mark.dataset.hint, place + 1].filter(Boolean).join(", ");
  $("targets").append(mark);
}

function hintLine(choice) {
  const button = element("button", { className: "link" }, choice.label);
  button.onclick = () => play(choice.move);
  preview(button, choice.marks);
  return element("li", {}, button);
}
