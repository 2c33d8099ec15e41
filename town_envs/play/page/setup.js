// The form that starts a game.

import { ask } from "./asking.js";
import { $, element, fill, fillWithAgents } from "./elements.js";

let games;

const chosenGame = () => games.find((game) => game.id === $("setup").elements.game.value);

function refresh() {
  const { agents, about, changes } = chosenGame();
  fill($("players"), Object.keys(agents), []);
  const seats = Array.from({ length: $("players").value }, (_, seat) => String(seat));
  fill($("seat"), seats, [], (seat) => (seat === "0" ? "0, who starts" : seat));
  for (const id of ["players", "seat"]) $(id).parentElement.hidden = seats.length === 1;
  $("setup").classList.toggle("solo", seats.length === 1);
  const offered = agents[seats.length];
  const opponents = seats.filter((seat) => seat !== $("seat").value).map((seat) => {
    const select = $(`opponent-${seat}`) ?? element("select", { id: `opponent-${seat}` });
    fillWithAgents(select, { agents: offered, about }, ["greedy"]);
    return element("label", {}, `Seat ${seat}`, select);
  });
  $("opponents").replaceChildren(...opponents);
  $("agents").replaceChildren(
    ...offered.flatMap((name) => [element("dt", {}, name), element("dd", {}, about[name])]),
  );
  const changed = changes[seats.length].join("; ");
  $("changes").textContent = changed && `Under these rules, ${changed}.`;
}

function card(game, checked) {
  return element(
    "label",
    { className: "card" },
    element("input", { type: "radio", name: "game", value: game.id, checked }),
    element("img", { alt: "" }),
    element("h3", {}, game.title),
    element("p", { className: "faint" }, game.summary),
  );
}

// The server may have been restarted with other games or agents, so the menu is asked for every
// time. Returns whether it has changed. What was chosen stays chosen, if it is still offered.
export async function updateMenu() {
  const offered = await ask("menu");
  const hasChanged = JSON.stringify(offered) !== JSON.stringify(games);
  if (hasChanged) {
    const chosenId = games && chosenGame().id;
    const chosen = offered.find((game) => game.id === chosenId) ?? offered[0];
    games = offered;
    $("games").replaceChildren(...games.map((game) => card(game, game === chosen)));
    refresh();
    $("settings").hidden = $("about").hidden = false;
    loadCovers(games);
  }
  return hasChanged;
}

// Covers load one at a time, because one may wait for compiling and a browser has few connections.
async function loadCovers(games) {
  for (const [place, cover] of [...$("games").querySelectorAll("img")].entries()) {
    await new Promise((done) => {
      Object.assign(cover, { onload: done, onerror: done, src: `/api/covers/${games[place].id}` });
    });
  }
}

export const chosenSetup = () => ({
  game: chosenGame().id,
  players: Number($("players").value),
  seat: Number($("seat").value),
  opponents: [...$("opponents").querySelectorAll("select")].map((select) => select.value),
  name: $("name").value,
});

for (const id of ["games", "players", "seat"]) $(id).onchange = refresh;
