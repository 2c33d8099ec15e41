// An agent's review. Each request takes it a little further, until it is done or no longer wanted.

import { ask, complain } from "./asking.js";
import { overlays } from "./board.js";
import { $, drawn, element, fill, fillWithAgents, player } from "./elements.js";
import { reveal } from "./focus.js";

let asking;

const isOneColumn = () =>
  $("room").getBoundingClientRect().right > $("review").getBoundingClientRect().left;
const faint = (...words) => element("p", { className: "faint" }, ...words);

// `goTo(turn, seat)` shows an earlier moment, and returns whether it succeeded.
export function offerReview(frame, path, moves, goTo) {
  const visit = async (turn, seat) => {
    const isThere = await goTo(turn, seat);
    // In one column the board lies far above the review. Beside it, the board stays in sight.
    if (isThere && isOneColumn()) scrollTo(0, 0);
    return isThere;
  };
  const agent = element("select", { id: "reviewer", ariaLabel: "Reviewer" });
  const seat = element("select", { id: "reviewed", ariaLabel: "Whose moves" });
  const seats = frame.names.map((_, number) => String(number));
  fillWithAgents(agent, frame);
  fill(seat, ["all", ...seats], [String(frame.seat)], (value) =>
    value === "all" ? "all seats" : `seat ${value}: ${frame.names[value]}`,
  );
  seat.hidden = seats.length === 1;
  const by = element("label", {}, "with", agent);
  const findings = element("div", { id: "findings" });
  const button = element("button", { id: "begin-review", onclick: run }, "Review");
  $("review").replaceChildren(element("div", { className: "row" }, button, seat, by), findings);
  agent.onchange = seat.onchange = dropReview;
  dropReview();

  async function run() {
    dropReview();
    complain();
    const { signal } = (asking = new AbortController());
    const wanted = { agent: agent.value, seat: seat.value === "all" ? null : Number(seat.value) };
    findings.append(...progress(wanted));
    try {
      for (let isDone = false; !isDone; ) {
        const review = await ask(path, wanted, { signal });
        isDone = review.done === review.total;
        const rest = isDone ? verdict(review, frame, visit) : progress(review);
        findings.replaceChildren(...chart(review, frame, moves, visit), ...rest);
      }
      if (document.activeElement === button) reveal($("review")); // The person is still waiting.
    } catch (error) {
      if (signal.aborted) return;
      dropReview();
      complain(error, run);
    }
  }
}

export function dropReview() {
  asking?.abort();
  $("findings")?.replaceChildren();
  for (const id of ["marks", "caption"]) $(id).replaceChildren();
}

const progress = ({ agent, done, total }) => [
  element("p", { className: "working" }, `${agent} is reviewing the game…`),
  element("progress", total ? { max: total, value: done } : {}),
];

function chart(review, frame, moves, goTo) {
  const [first, last] = review.span;
  const picture = element("div", { id: "chart" }, drawn(review.chart));
  picture.style.setProperty("--first", first);
  picture.style.setProperty("--step", (last - first) / Math.max(moves, 1));
  picture.onclick = ({ clientX }) => {
    const { left, width } = picture.getBoundingClientRect();
    const share = ((clientX - left) / width - first) / (last - first);
    goTo(Math.round(moves * Math.min(Math.max(share, 0), 1)));
  };
  const title = review.measure === "win" ? "Chance to win, as each seat saw it" : "Expected score";
  const names = frame.names.length > 1 ? frame.names.map((_, seat) => player(frame, seat)) : [];
  return [element("h2", {}, title), picture, element("p", { className: "legend" }, ...names)];
}

function verdict(review, frame, goTo) {
  const { agent, agreed, choices, costliest } = review;
  const lines = costliest.map((move) => element("li", {}, costlyMove(move, review, frame, goTo)));
  return [
    element("h2", {}, lines.length ? "The moves that cost most" : "No move clearly cost anything"),
    element("ol", { id: "costliest" }, ...lines),
    faint(
      `${agent} agreed with ${agreed} of ${choices} choices. `,
      `The figures come from games that ${review.played_out_by} played out.`,
    ),
  ];
}

function costlyMove({ turn, seat, cost, margin, played, advised }, review, frame, goTo) {
  const loss = review.measure === "win"
    ? `−${(100 * cost).toFixed(0)}% ± ${(100 * margin).toFixed(0)}`
    : `−${cost.toFixed(2)} ± ${margin.toFixed(2)}`;
  const labels = () => [
    element("span", { className: "played" }, `Played: ${played.label}`),
    element("span", { className: "advised" }, `${review.agent}: ${advised.label}`),
  ];
  const button = element(
    "button",
    { title: "Show this moment" },
    element("span", {}, `Move ${turn + 1}, `, player(frame, seat), element("b", { className: "alarm" }, loss)),
    ...labels(),
  );
  button.onclick = async () => {
    if (!(await goTo(turn, seat))) return;
    $("marks").append(...overlays(played.clicks, "played"), ...overlays(advised.clicks, "advised"));
    $("caption").append(...labels()); // Some moves, such as keeping a hand, have no spot.
  };
  return button;
}
