// One moment of a game, as both the browser game and replays show it.

import { showBoard } from "./board.js";
import { $, element, player } from "./elements.js";

export function showTitle({ title, changes } = {}) {
  document.title = title ? `${title} · Town Envs` : "Town Envs";
  $("title").textContent = title ?? "Town Envs";
  $("variant").textContent = $("variant").title = changes?.join("; ") ?? "";
}

// A moment is named after the next move, so that a move has the same number everywhere.
export const momentOf = ({ turn, moves }) =>
  turn === moves ? `After all ${moves} moves` : `Before move ${turn + 1} of ${moves}`;

export function showFrame(frame) {
  showTitle(frame);
  $("game").classList.toggle("over", Boolean(frame.result));
  showMoment(frame);
  const paragraphs = Object.entries(frame.rules);
  $("rules").replaceChildren(
    ...paragraphs.flatMap(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]),
  );
  $("result").hidden = !frame.result;
  if (frame.result) showResult(frame);
}

// The board, and the moves that led to it.
export function showMoment(frame) {
  $("game").dataset.turn = frame.turn;
  $("review").style.setProperty("--turn", frame.turn);
  showBoard(frame);
  showLog(frame);
}

// The newest entry comes first, so the events that a move caused are listed above that move.
function showLog(frame) {
  const line = ([seat, words], className) =>
    element("p", { className }, ...(seat === null ? [] : [player(frame, seat), " "]), `${words}.`);
  const numbered = (turn) => {
    const made = line(frame.log[turn - 1], "");
    made.prepend(element("span", { className: "number" }, `${turn}.`), " ");
    return made;
  };
  const entries = frame.events.map((events, turn) => [
    ...(turn ? [numbered(turn)] : []),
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
  const { headline, reason, outcome, parts, tie_break, verdict } = frame.result;
  const heads = frame.names.map((name, seat) => element("th", { title: name }, player(frame, seat)));
  const row = ([title, entries]) =>
    element("tr", {}, element("th", { scope: "row" }, title), ...entries.map(entry));
  const table = element(
    "table",
    {},
    element("thead", {}, element("tr", {}, element("td"), ...heads)),
    element("tbody", { id: "outcome" }, ...outcome.map(row)),
    element("tbody", { id: "parts" }, ...parts.map(row)),
    element("tfoot", { id: "tie-break" }, ...(tie_break ? [row(tie_break)] : [])),
  );
  $("result").style.setProperty("--seats", heads.length);
  $("result").replaceChildren(
    element("h2", {}, headline),
    table,
    element("p", { className: "faint" }, `${reason} ${verdict}`),
  );
}
