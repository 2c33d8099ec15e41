// The table. The address ends in the game's id, so a reload keeps the game and each tab has its own.

import { offer, showHints, startOver } from "./clicking.js";
import { $, ask, complain, drawn, element, pause, showFrame } from "./frame.js";
import { chosenSetup, fill, showSetup } from "./setup.js";

const STRONGEST_FIRST = ["expert", "ppo", "search"];

let frame;

const gameId = () => location.hash.slice(1);
const gamePath = () => `games/${encodeURIComponent(gameId())}`;

// Answers with nothing if the page has moved on in the meantime.
async function request(name, body) {
  const asked = frame;
  const answer = await ask(`${gamePath()}/${name}`, body).catch(complain);
  if (frame !== asked) return undefined;
  if (answer?.stale) return show(answer);
  return answer;
}

function show(shown) {
  frame = shown;
  complain();
  showFrame(frame);
  const isOwnTurn = frame.choices.length > 0;
  $("bar").classList.toggle("yours", isOwnTurn);
  $("prompt").textContent = frame.result?.headline ?? `${frame.names[frame.to_move]} is thinking…`;
  offer(frame, move);
  fill($("adviser"), frame.agents, STRONGEST_FIRST);
  $("hint").disabled = !isOwnTurn;
  $("advice").hidden = Boolean(frame.result);
  $("afterwards").hidden = !frame.result;
  $("save").href = `/api/${gamePath()}/record`;
  $("rival").hidden = true;
  if (!frame.result && !isOwnTurn) letOpponentMove();
  if (frame.result && frame.names.length === 1) showRival();
}

async function move(name) {
  offer({ ...frame, choices: [] });
  const asked = frame;
  const answer = await request("move", { turn: frame.turn, move: name });
  if (answer) show(answer);
  else if (frame === asked) offer(frame, move);
}

async function letOpponentMove() {
  const asked = frame;
  const thinking = request("advance", { turn: frame.turn });
  const [answer] = await Promise.all([thinking, pause(Number($("pace").value))]);
  if (answer && frame === asked) show(answer);
}

async function showRival() {
  const agent = frame.agents.includes("ppo") ? "ppo" : "search";
  $("rival").replaceChildren(element("h2", {}, `${agent} is playing the same deal…`));
  $("rival").hidden = false;
  const rival = await request("rival", { agent });
  if (!rival) return;
  const heading = element("h2", {}, `On the same deal, ${rival.result.headline}`);
  $("rival").replaceChildren(heading, drawn(rival.picture));
}

async function start(setup, button) {
  button.disabled = true;
  document.body.classList.add("busy");
  try {
    location.hash = (await ask("games", setup)).id;
  } catch (error) {
    complain(error);
  }
  document.body.classList.remove("busy");
  button.disabled = false;
}

async function followAddress() {
  frame = undefined;
  $("game").hidden = true;
  const id = gameId();
  const shown = id && (await ask(gamePath()).catch(complain));
  if (id !== gameId()) return;
  $("setup").hidden = Boolean(shown);
  $("game").hidden = !shown;
  if (shown) show(shown);
  else await showSetup().catch(complain);
}

$("setup").onsubmit = (event) => {
  event.preventDefault();
  start(chosenSetup(), $("start"));
};
$("again").onclick = () => start(frame.setup, $("again"));
$("hint").onclick = async () => {
  $("hint").disabled = true;
  const hint = await request("hint", { turn: frame.turn, agent: $("adviser").value });
  $("hint").disabled = !frame?.choices.length;
  if (hint) showHints(hint.moves);
};
$("pace").value = localStorage.pace ?? $("pace").value;
$("pace").onchange = () => (localStorage.pace = $("pace").value);
addEventListener("keydown", (event) => event.key === "Escape" && startOver());
addEventListener("hashchange", () => {
  complain();
  followAddress();
});
followAddress();
