// One moment of a game, as the table and replays both show it.

import { showBoard } from "./board.js";
import { $, element, player } from "./elements.js";

export function showFrame(frame) {
  document.title = `${frame.title} · Town Envs`;
  $("game").dataset.turn = frame.turn;
  $("game").classList.toggle("over", Boolean(frame.result));
  showBoard(frame);
  const paragraphs = Object.entries(frame.rules);
  $("rules").replaceChildren(
    ...paragraphs.flatMap(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]),
  );
  showLog(frame);
  $("result").hidden = !frame.result;
  if (frame.result) showResult(frame);
}

// The newest comes first. What a move brought about stands above it.
function showLog(frame) {
  const line = ([seat, words], className) =>
    element("p", { className }, ...(seat === null ? [] : [player(frame, seat), " "]), `${words}.`);
  const entries = frame.events.map((events, turn) => [
    ...(turn ? [line(frame.log[turn - 1], "")] : []),
    ...events.map((event) => line(event, event[0] === null ? "alarm" : "faint")),
  ]);
  const items = entries.filter((lines) => lines.length).map((lines) => lines.reverse());
  $("log").replaceChildren(...items.reverse().map((lines) => element("li", {}, ...lines)));
  $("log").parentElement.scrollTop = 0;
}

// An entry such as "4 (1st, 3 cubes)" has its reason in small print.
function entry(text) {
  const [, figure, reason] = text.match(/^(.*?)(?: \((.*)\))?$/s);
  return element("td", {}, figure, ...(reason ? [element("small", {}, reason)] : []));
}

function showResult(frame) {
  const { headline, reason, lines, verdict } = frame.result;
  const heads = frame.names.map((_, seat) => element("th", {}, player(frame, seat)));
  const rows = lines.map(([title, entries]) =>
    element("tr", {}, element("th", { scope: "row" }, title), ...entries.map(entry)),
  );
  $("result").replaceChildren(
    element("h2", {}, headline),
    element("p", { className: "faint" }, reason),
    element("table", {}, element("tr", {}, element("td"), ...heads), ...rows),
    element("p", { className: "faint" }, verdict),
  );
}
