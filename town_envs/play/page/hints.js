// An agent's favourite moves. One at a time is outlined on the board, and only its button plays it.

import { ask, complain } from "./asking.js";
import { pointOut, startOver } from "./clicking.js";
import { $, element, fillWithAgents } from "./elements.js";

let asking;

export function offerHints(frame, path, play, onStale) {
  dropHints();
  fillWithAgents($("adviser"), frame);
  $("hint").disabled = !frame.choices.length;
  $("adviser").onchange = closeHints;
  $("close-hints").onclick = () => {
    closeHints();
    $("hint").focus({ preventScroll: true });
  };
  $("hint").onclick = async () => {
    startOver();
    closeHints();
    complain();
    const { signal } = (asking = new AbortController());
    const agent = $("adviser").value;
    $("hints").append(element("li", { className: "working" }, `${agent} is thinking…`));
    const answer = await ask(path, { turn: frame.turn, agent }, signal).catch((error) => {
      if (!signal.aborted) complain(error, $("hint").onclick);
    });
    if (signal.aborted) return;
    dropHints();
    if (answer?.stale) return onStale(answer);
    const choices = (answer?.moves ?? []).map((move) => frame.choices.find((c) => c.move === move));
    $("hints").append(...choices.map((choice, place) => hintLine(choice, place + 1, play)));
    pointOut(choices[0], 1);
  };
}

export function dropHints() {
  asking?.abort();
  $("hints").replaceChildren();
}

export function closeHints() {
  dropHints();
  pointOut();
}

function hintLine(choice, rank, play) {
  const radio = element("input", { type: "radio", name: "hint", checked: rank === 1 });
  radio.onchange = () => {
    startOver();
    pointOut(choice, rank);
  };
  const button = element("button", { ariaLabel: `Play: ${choice.label}` }, "Play");
  button.onclick = () => play(choice.move);
  return element("li", {}, element("label", {}, radio, `${rank}. ${choice.label}`), button);
}
