// The browser game. The URL ends in the game's id, so each tab keeps its own game after a reload.

import { ask, complain, notify, pause, whenLost } from "./asking.js";
import { offer, startOver } from "./clicking.js";
import { $, clamp, drawn, element } from "./elements.js";
import { momentOf, showFrame, showMoment, showTitle } from "./frame.js";
import { closeHints, dropHints, offerHints } from "./hints.js";
import { setDisabled, stepWithKeys } from "./input.js";
import { dropReview, offerReview } from "./review.js";
import { chosenSetup, updateMenu } from "./setup.js";

const MILLISECONDS_BEFORE_RETRIES = [1000, 2000, 4000];

let frame, lookingAt, onBoard, unansweredAt;

const gameId = () => location.hash.slice(1);
const gamePath = () => `games/${encodeURIComponent(gameId())}`;
const named = (seat) => frame.names[seat] + (frame.names.length > 1 ? ` (seat ${seat})` : "");

// Returns nothing if the request failed, or if the page has shown a newer frame in the meantime.
async function request(name, body, onFailure) {
  const asked = frame;
  const answer = await ask(`${gamePath()}/${name}`, body).catch((error) => {
    if (frame === asked) onFailure(error);
  });
  return frame === asked ? answer : undefined;
}

function say(words, { isWaiting = false, note = frame.warning } = {}) {
  $("prompt").textContent = words;
  $("prompt").classList.toggle("working", isWaiting);
  $("note").textContent = note;
}

function show(shown) {
  frame = shown;
  const isOwnTurn = frame.choices.length > 0;
  complain();
  showFrame(frame);
  $("bar").classList.toggle("yours", isOwnTurn);
  $("advice").hidden = Boolean(frame.result);
  $("afterwards").hidden = $("review").hidden = !frame.result;
  $("game").classList.remove("lost");
  $("game").classList.toggle("solo", frame.names.length === 1);
  $("same-deal").hidden = true;
  offerMoves();
  if (frame.result) finish();
  else if (!isOwnTurn) letOpponentMove();
}

function offerMoves() {
  say("");
  offerHints(frame, `${gamePath()}/hint`, (now) => catchUp(now, "Here is the game as it stands."));
  offer(frame, move);
}

function catchUp(now, words) {
  const cause = unansweredAt === frame
    ? "Your earlier move had reached the server after all."
    : "This game had already moved on, perhaps in another tab.";
  show(now);
  notify(`${cause} ${words}`);
}

async function move(name) {
  dropHints();
  notify("");
  setDisabled($("hint"), true);
  offer({ ...frame, choices: [] });
  say("Making your move…", { isWaiting: true });
  const answer = await request("move", { turn: frame.turn, move: name }, (error) => {
    unansweredAt = frame;
    offerMoves();
    complain(error);
  });
  if (answer?.stale) catchUp(answer, "The move that you just chose was not made.");
  else if (answer) show(answer);
}

async function letOpponentMove(failures = 0) {
  const asked = frame;
  if (!failures) say(`${named(frame.to_move)} is thinking…`, { isWaiting: true });
  const thinking = request("advance", { turn: frame.turn }, (error) => {
    const wait = !error.isLost && MILLISECONDS_BEFORE_RETRIES[failures];
    say(`${named(frame.to_move)} has not moved.${wait ? " Trying again…" : ""}`);
    complain(error, wait ? undefined : letOpponentMove);
    if (wait) setTimeout(() => frame === asked && letOpponentMove(failures + 1), wait);
  });
  const [answer] = await Promise.all([thinking, pause(Number($("pace").value))]);
  if (answer && frame === asked) show(answer);
}

function finish() {
  scrollTo(0, 0);
  showTheEnd();
  offerRecord();
  offerReview(frame, `${gamePath()}/review`, frame.turn, lookBack);
  if (frame.names.length === 1) showRival();
}

function showTheEnd() {
  lookingAt = undefined;
  showEarlier(frame);
  say(frame.result.headline, { note: frame.result.reason });
}

function showEarlier(shown) {
  onBoard = shown;
  showMoment(shown);
  setDisabled($("back"), shown.turn === 0);
  setDisabled($("forward"), shown.turn === frame.turn);
  setDisabled($("to-end"), shown === frame);
}

function step(by) {
  const { turn, seat } = lookingAt ?? onBoard;
  const wanted = clamp(turn + by, 0, frame.turn);
  if (by === Infinity) showTheEnd();
  else if (wanted !== turn) lookBack(wanted, seat);
}

async function lookBack(turn, seat = frame.seat) {
  const wanted = (lookingAt = { turn, seat });
  const earlier = await request("frame", wanted, (error) => {
    lookingAt = undefined;
    complain(error);
  });
  if (!earlier || wanted !== lookingAt) return false;
  complain();
  showEarlier(earlier);
  say(`${momentOf(earlier)}${frame.names.length > 1 ? `, as seat ${seat} saw it` : ""}.`, { note: "" });
  return true;
}

// The page goes on showing the game's last position, and a finished game can still be saved.
function loseGame() {
  if (!frame) return;
  frame = { ...frame, choices: [] }; // A new object, so that pending responses are ignored.
  dropHints();
  dropReview();
  showMoment(frame);
  offer(frame);
  say("This game is no longer open.", { note: "The server has restarted, or has dropped it." });
  $("bar").classList.remove("yours");
  $("game").classList.add("lost");
  $("advice").hidden = $("review").hidden = true;
  $("same-deal").hidden ||= !$("same-deal").querySelector("svg");
  $("afterwards").hidden = false;
}

// The record is fetched at once, so that it can still be saved when the server has stopped.
function offerRecord() {
  const read = async (response) => {
    const [, download] = response.headers.get("content-disposition").match(/"(.*)"/);
    return element("a", { download, href: URL.createObjectURL(await response.blob()) });
  };
  const load = () => ask(`${gamePath()}/record`, undefined, { read });
  const early = load().catch(() => undefined);
  $("save").onclick = async () => {
    complain();
    try {
      ((await early) ?? (await load())).click();
    } catch (error) {
      complain(error, $("save").onclick);
    }
  };
}

async function showRival() {
  const agent = frame.agents.includes("ppo") ? "ppo" : "search";
  const waiting = element("h2", { className: "working" }, `${agent} is playing the same deal…`);
  $("same-deal").replaceChildren(waiting);
  $("same-deal").hidden = false;
  const sameDeal = await request("same_deal", { agent }, (error) => {
    $("same-deal").hidden = true;
    complain(error, showRival);
  });
  if (!sameDeal) return;
  const heading = element("h2", {}, `On the same deal, ${sameDeal.result.headline}`);
  $("same-deal").replaceChildren(heading, drawn(sameDeal.picture));
}

// `setup()` returns the game to start, or nothing if there is none.
async function start(setup, button) {
  const label = button.textContent;
  complain();
  setDisabled(button, true);
  button.textContent = "Dealing…";
  try {
    const wanted = await setup();
    if (wanted) location.hash = (await ask("games", wanted)).id;
  } catch (error) {
    complain(error);
  }
  setDisabled(button, false);
  button.textContent = label;
}

async function setupFromCurrentMenu() {
  if (!(await updateMenu())) return chosenSetup();
  notify("The server now offers other games or agents. Check your choices, and start again.");
}

async function followAddress() {
  frame = undefined;
  dropHints();
  dropReview();
  complain();
  notify("");
  showTitle();
  $("game").hidden = true;
  const id = gameId();
  const shown = id && (await ask(gamePath()).catch((error) => complain(error, followAddress)));
  if (id !== gameId()) return;
  $("setup").hidden = Boolean(shown);
  $("game").hidden = !shown;
  scrollTo(0, 0);
  if (!shown) return updateMenu().catch((error) => complain(error, followAddress));
  show(shown);
  $("prompt").focus({ preventScroll: true });
}

$("setup").onsubmit = (event) => {
  event.preventDefault();
  start(setupFromCurrentMenu, $("start"));
};
$("again").onclick = () => start(() => frame.setup, $("again"));
$("back").onclick = () => step(-1);
$("forward").onclick = () => step(1);
$("to-end").onclick = showTheEnd;
try {
  $("pace").value = localStorage.pace ?? $("pace").value;
  $("pace").onchange = () => (localStorage.pace = $("pace").value);
} catch {
  // The browser blocks site data, so the pace is not remembered.
}
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !startOver()) closeHints();
  if (event.key === "Enter" && event.repeat) event.preventDefault();
});
stepWithKeys(step, () => frame?.result && !$("game").classList.contains("lost"));
// A person who returns to this window may have restarted the server, so load the menu again.
// A failure is ignored here, because the Start button reports it.
addEventListener("focus", () => $("setup").hidden || updateMenu().catch(() => {}));
addEventListener("hashchange", followAddress);
whenLost(loseGame);
history.scrollRestoration = "manual";
followAddress();
