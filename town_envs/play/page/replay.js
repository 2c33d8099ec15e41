// Steps through a record. The controls hold the requested moment, and the URL the one on screen.

import { ask, complain, whenLost } from "./asking.js";
import { $, clamp } from "./elements.js";
import { momentOf, showFrame } from "./frame.js";
import { setDisabled, stepWithKeys } from "./input.js";
import { offerReview } from "./review.js";

const MILLISECONDS_A_MOVE = 700;

let frame, path, timer, latest, isLost;

const turn = () => Number($("turn").value);
const isAtEnd = () => $("turn").value === $("turn").max;
const viewer = () => ($("viewer").value === "" ? null : Number($("viewer").value));

function setControls({ turn, seat }) {
  $("turn").value = turn;
  $("viewer").value = seat ?? "";
}

function show(shown) {
  frame = shown;
  complain();
  showFrame(frame);
  $("count").textContent = momentOf(frame);
  setDisabled($("back"), frame.turn === 0);
  setDisabled($("forward"), frame.turn === frame.moves);
  history.replaceState(null, "", `#move=${frame.turn}&seat=${frame.seat ?? ""}`);
}

// Returns whether that moment is now shown.
async function goTo(wanted, seat = viewer()) {
  if (isLost) return false;
  setControls({ turn: wanted, seat });
  if (isAtEnd()) stop();
  const asked = (latest = { turn: turn(), seat: viewer() });
  const answer = await ask(`${path}/frame`, asked).catch((error) => {
    if (asked !== latest) return;
    stop();
    setControls(frame);
    complain(error, () => goTo(asked.turn, asked.seat));
  });
  if (!answer || asked !== latest) return false;
  show(answer);
  return true;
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

function jump(wanted, seat) {
  stop();
  return goTo(wanted, seat);
}

function followAddress(address) {
  const wanted = new URLSearchParams(address.slice(1));
  if (wanted.has("move")) jump(Number(wanted.get("move")) || 0, wanted.get("seat"));
}

async function open() {
  const opening = await ask("opening").catch((error) => complain(error, open));
  if (!opening) return;
  path = `records/${opening.id}`;
  $("turn").max = opening.moves;
  const label = (name, seat) => (opening.names.length > 1 ? `seat ${seat}: ${name}` : name);
  $("viewer").append(...opening.names.map((name, seat) => new Option(label(name, seat), seat)));
  $("viewer").onchange = () => goTo(turn());
  $("turn").oninput = () => jump(turn());
  $("back").onclick = () => jump(turn() - 1);
  $("forward").onclick = () => jump(turn() + 1);
  $("run").onclick = () => (timer ? stop() : run());
  addEventListener("hashchange", () => followAddress(location.hash));
  stepWithKeys((by) => jump(clamp(turn() + by, 0, opening.moves)));
  offerReview(opening, `${path}/review`, opening.moves, jump);
  const address = location.hash;
  setControls(opening);
  show(opening);
  followAddress(address);
}

whenLost(() => {
  isLost = true;
  for (const control of document.querySelectorAll("#viewer, #game :is(button, input, select)")) {
    control.disabled = true;
  }
  $("count").focus({ preventScroll: true });
  history.replaceState(null, "", "/");
});
open();
