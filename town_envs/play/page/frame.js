// What the table and replays share. Text always enters the page as text, never as markup.

export const $ = (id) => document.getElementById(id);

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function ask(path, body) {
  const request = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error("the server is not answering. Is the command still running?");
  });
  const content = await response.json().catch(() => ({ error: "the server failed to answer" }));
  if (!response.ok) throw new Error(content.error);
  return content;
}

export function complain(error) {
  $("trouble").hidden = !error;
  $("trouble").textContent = error ? `Sorry: ${error.message}` : "";
}

export const drawn = (svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;

export function showFrame(frame) {
  document.title = `${frame.title} · Town Envs`;
  $("game").dataset.turn = frame.turn;
  $("game").classList.toggle("over", Boolean(frame.result));
  $("board").style.setProperty("--aspect", frame.size[0] / frame.size[1]);
  $("picture").replaceChildren(drawn(frame.picture));
  const paragraphs = Object.entries(frame.rules);
  $("rules").replaceChildren(
    ...paragraphs.flatMap(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]),
  );
  const lines = frame.log.map(([seat, words]) =>
    element("li", {}, player(frame, seat), ` ${words}.`),
  );
  $("log").replaceChildren(...lines.reverse());
  $("result").hidden = !frame.result;
  if (frame.result) showResult(frame);
}

function player(frame, seat) {
  const badge = element("span", { className: "seat" }, String(seat));
  badge.style.backgroundColor = frame.colours[seat][0];
  badge.style.color = frame.colours[seat][1];
  return element("b", {}, ...(frame.names.length > 1 ? [badge] : []), frame.names[seat]);
}

// An entry such as "4 (1st, 3 cubes)" has its reason in small print.
function entry(text) {
  const [, figure, reason] = text.match(/^(.*?)(?: \((.*)\))?$/s);
  return element("td", {}, figure, ...(reason ? [element("small", {}, reason)] : []));
}

function showResult(frame) {
  const { headline, lines, verdict } = frame.result;
  const heads = frame.names.map((_, seat) => element("th", {}, player(frame, seat)));
  const rows = lines.map(([title, entries]) =>
    element("tr", {}, element("th", { scope: "row" }, title), ...entries.map(entry)),
  );
  $("result").replaceChildren(
    element("h2", {}, headline),
    element("table", {}, element("tr", {}, element("td"), ...heads), ...rows),
    element("p", { className: "faint" }, verdict),
  );
}
