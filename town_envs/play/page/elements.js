// Text always enters the page as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export const drawn = (svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;

// Keeps the selected option if it still exists, or else selects the first available of `preferred`.
export function fill(select, values, preferred, label = String) {
  const kept = [select.value, ...preferred].find((value) => values.includes(value));
  select.replaceChildren(...values.map((value) => new Option(label(value), value)));
  select.value = kept ?? values[0];
}

export function fillWithAgents(select, { agents, about }, preferred = ["expert", "ppo", "search"]) {
  fill(select, agents, preferred);
  for (const option of select.options) option.title = about[option.value];
}

export function player(frame, seat) {
  const badge = element("span", { className: "seat" }, String(seat));
  badge.style.backgroundColor = frame.colours[seat][0];
  badge.style.color = frame.colours[seat][1];
  return element("b", {}, ...(frame.names.length > 1 ? [badge] : []), frame.names[seat]);
}
