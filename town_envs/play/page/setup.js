// The form that starts a game.

import { $, ask, element } from "./frame.js";

let games;

const chosenGame = () => games.find((game) => game.id === $("setup").elements.game.value);

export function fill(select, values, preferred, label = String) {
  const kept = [select.value, ...preferred].find((value) => values.includes(value));
  select.replaceChildren(...values.map((value) => new Option(label(value), value)));
  select.value = kept ?? values[0];
}

function refresh() {
  const { agents } = chosenGame();
  fill($("players"), Object.keys(agents), []);
  const seats = Array.from({ length: $("players").value }, (_, seat) => String(seat));
  fill($("seat"), seats, [], (seat) => (seat === "0" ? "0, who starts" : seat));
  for (const id of ["players", "seat"]) $(id).parentElement.hidden = seats.length === 1;
  const opponents = seats.filter((seat) => seat !== $("seat").value).map((seat) => {
    const select = $(`opponent-${seat}`) ?? element("select", { id: `opponent-${seat}` });
    fill(select, agents[seats.length], ["greedy"]);
    return element("label", {}, `Seat ${seat}`, select);
  });
  $("opponents").replaceChildren(...opponents);
}

function card(game, place) {
  return element(
    "label",
    { className: "card" },
    element("input", { type: "radio", name: "game", value: game.id, checked: place === 0 }),
    element("img", { src: `/api/covers/${game.id}`, alt: "" }),
    element("h3", {}, game.title),
    element("p", { className: "faint" }, game.summary),
  );
}

export async function showSetup() {
  if (games) return;
  games = await ask("menu");
  $("games").replaceChildren(...games.map(card));
  for (const id of ["games", "players", "seat"]) $(id).onchange = refresh;
  refresh();
  $("settings").hidden = false;
}

export const chosenSetup = () => ({
  game: chosenGame().id,
  players: Number($("players").value),
  seat: Number($("seat").value),
  opponents: [...$("opponents").querySelectorAll("select")].map((select) => select.value),
  name: $("name").value,
});
