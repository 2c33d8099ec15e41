// An agent's best moves. One of them is outlined on the board, and the Play button makes that move.

import { ask, complain } from "./asking.js";
import { playOutlined, pointOut, startOver } from "./clicking.js";
import { $, element, fillWithAgents } from "./elements.js";
import { isShown, reveal, revealFocus } from "./focus.js";
import { setDisabled } from "./input.js";

let asking;

const hasFocus = () => $("advice").contains(document.activeElement);

export function offerHints(frame, path, onStale) {
  dropHints();
  fillWithAgents($("adviser"), frame);
  setDisabled($("hint"), !frame.choices.length);
  $("adviser").onchange = $("close-hints").onclick = closeHints;
  $("play-hint").onclick = playOutlined;
  $("hint").onclick = async () => {
    startOver();
    closeHints();
    complain();
    const { signal } = (asking = new AbortController());
    const agent = $("adviser").value;
    $("hints").append(element("li", { className: "working" }, `${agent} is thinking…`));
    if (!isShown($("hint"))) $("close-hints").focus({ preventScroll: true });
    const answer = await ask(path, { turn: frame.turn, agent }, { signal }).catch((error) => {
      if (!signal.aborted) complain(error, $("hint").onclick);
    });
    if (signal.aborted) return;
    if (!answer) closeHints();
    else if (answer.stale) onStale(answer);
    else showHints(answer.moves.map((move) => frame.choices.find((each) => each.move === move)));
  };
}

export function dropHints() {
  asking?.abort();
  $("hints").replaceChildren();
}

export function closeHints() {
  const wasInHints = document.activeElement.matches("#hints *, #play-hint, #close-hints");
  dropHints();
  pointOut();
  if (wasInHints) $("hint").focus({ preventScroll: true });
}

function showHints(choices) {
  const isAwaited = hasFocus();
  $("hints").replaceChildren(...choices.map((choice, place) => hintLine(choice, place + 1)));
  pointOut(choices[0], 1);
  if (!isAwaited) return; // The person is now doing something else, so do not interrupt.
  $("hints").querySelector("input").focus({ preventScroll: true });
  revealOutline();
}

function revealOutline() {
  reveal($("play-hint"));
  for (const part of document.querySelectorAll("[data-hint], #targets .advised")) reveal(part);
  revealFocus();
}

function hintLine(choice, rank) {
  const ariaLabel = `${rank}. ${choice.label}`;
  const radio = element("input", { type: "radio", name: "hint", checked: rank === 1, ariaLabel });
  radio.onclick = () => {
    startOver();
    pointOut(choice, rank);
    revealOutline();
  };
  const words = element("span", {}, choice.label);
  return element("li", {}, element("label", {}, radio, element("b", {}, rank), words));
}
