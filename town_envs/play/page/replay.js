// Steps through a record. The slider holds the turn that is wanted.

import { $, ask, complain, showFrame } from "./frame.js";

const MILLISECONDS_A_MOVE = 700;

let timer, latest;

const turn = () => Number($("turn").value);
const isAtEnd = () => $("turn").value === $("turn").max;

function show(frame) {
  showFrame(frame);
  $("count").textContent = `Move ${frame.turn} of ${frame.moves}`;
  $("back").disabled = frame.turn === 0;
  $("forward").disabled = frame.turn === frame.moves;
}

async function goTo(wanted) {
  $("turn").value = wanted;
  if (isAtEnd()) stop();
  const seat = $("viewer").value === "" ? null : Number($("viewer").value);
  const asked = (latest = { turn: turn(), seat });
  const frame = await ask("frame", asked).catch(complain);
  if (frame && asked === latest) show(frame);
}

function stop() {
  timer = clearInterval(timer);
  $("run").textContent = "Play";
}

function run() {
  timer = setInterval(() => goTo(turn() + 1), MILLISECONDS_A_MOVE);
  $("run").textContent = "Pause";
  goTo(isAtEnd() ? 0 : turn() + 1);
}

function step(by) {
  stop();
  goTo(turn() + by);
}

const opening = await ask("opening");
$("turn").max = opening.moves;
$("viewer").append(...opening.names.map((name, seat) => new Option(`seat ${seat}: ${name}`, seat)));
$("viewer").value = opening.seat ?? "";
$("viewer").onchange = () => goTo(turn());
$("turn").oninput = () => step(0);
$("back").onclick = () => step(-1);
$("forward").onclick = () => step(1);
$("run").onclick = () => (timer ? stop() : run());
addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1, Home: -opening.moves, End: opening.moves }[event.key];
  if (by && !event.target.matches("input, select")) step(by);
});
show(opening);
