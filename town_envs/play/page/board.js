// The picture, in the layout that suits the screen, and what is laid over its spots.

import { $, drawn, element } from "./elements.js";

const narrowScreen = matchMedia("(max-width: 600px)");

let frame;

const layout = () => (narrowScreen.matches ? frame.narrow : frame);

export const isSpot = (name) => Object.hasOwn(frame.spots, name);

export function showBoard(shown) {
  frame = shown;
  for (const id of ["targets", "marks"]) $(id).replaceChildren();
  draw();
}

function draw() {
  const { picture, size } = layout();
  $("board").style.setProperty("--aspect", size[0] / size[1]);
  $("picture").replaceChildren(drawn(picture));
  for (const laid of $("board").querySelectorAll("[data-spot]")) over(laid.dataset.spot, laid);
}

export function over(name, made) {
  const [x, y, width, height] = layout().spots[name].box;
  const [across, down] = layout().size.map((length) => (part) => `${(100 * part) / length}%`);
  Object.assign(made.style, {
    left: across(x), top: down(y), width: across(width), height: down(height),
  });
  made.dataset.spot = name;
  return made;
}

export const overlays = (names, className) =>
  [...names].filter(isSpot).map((name) => over(name, element("div", { className })));

narrowScreen.onchange = () => frame && draw();
