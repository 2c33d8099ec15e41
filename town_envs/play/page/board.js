// Shows the picture in the layout that suits the screen, with controls on top of its spots.

import { $, clamp, drawn, element } from "./elements.js";

const PIXELS_A_TARGET = 44;

const narrowScreen = matchMedia("(max-width: 600px)");

let frame, magnified, lens;

const layout = () => (narrowScreen.matches ? frame.narrow : frame);
const boxOf = (name) => layout().spots[name].box;

export const isSpot = (name) => Object.hasOwn(frame.spots, name);

export function liesIn(name, outer) {
  if (!isSpot(name) || !isSpot(outer)) return false;
  const [[x, y, width, height], [left, top, across, down]] = [boxOf(name), boxOf(outer)];
  return x >= left && y >= top && x + width <= left + across && y + height <= top + down;
}

export function showBoard(shown) {
  [frame, magnified] = [shown, undefined];
  for (const id of ["targets", "marks", "caption"]) $(id).replaceChildren();
  draw();
}

// Magnifies one spot so that a finger can hit the spots inside it. No spot ends the close-up.
export function magnify(name, inner) {
  magnified = name && { name, inner };
  drawLens();
}

function draw() {
  const { picture, size } = layout();
  $("board").style.setProperty("--aspect", size[0] / size[1]);
  $("picture").replaceChildren(drawn(picture));
  drawLens();
}

function drawLens() {
  lens = magnified && lensOver(magnified);
  $("lens").replaceChildren();
  if (lens) {
    const closeUp = drawn(layout().picture);
    closeUp.setAttribute("viewBox", boxOf(magnified.name).join(" "));
    for (const length of ["width", "height"]) closeUp.removeAttribute(length);
    place($("lens"), lens.box).append(closeUp);
  }
  for (const laid of $("board").querySelectorAll("[data-spot]")) over(laid.dataset.spot, laid);
}

function lensOver({ name, inner }) {
  const [[x, y, width, height], [across, down]] = [boxOf(name), layout().size];
  const smallest = Math.min(...inner.flatMap((each) => boxOf(each).slice(2)));
  const wanted = (PIXELS_A_TARGET * across) / (smallest * $("board").clientWidth);
  const scale = clamp(wanted, 1, Math.min(across / width, down / height));
  const left = clamp(x - ((scale - 1) * width) / 2, 0, across - scale * width);
  const top = clamp(y - ((scale - 1) * height) / 2, 0, down - scale * height);
  const moved = ([a, b, ...size]) =>
    [left + scale * (a - x), top + scale * (b - y), ...size.map((length) => scale * length)];
  return { moved, box: moved(boxOf(name)) };
}

function place(made, [x, y, width, height]) {
  const [across, down] = layout().size.map((length) => (part) => `${(100 * part) / length}%`);
  Object.assign(made.style, {
    left: across(x), top: down(y), width: across(width), height: down(height),
  });
  return made;
}

export function over(name, made) {
  const isMagnified = Boolean(lens) && liesIn(name, magnified.name);
  made.dataset.spot = name;
  if (frame.spots[name].tag) made.dataset.tag = frame.spots[name].tag;
  made.dataset.lens = isMagnified ? (name === magnified.name ? "whole" : "part") : "";
  return place(made, isMagnified ? lens.moved(boxOf(name)) : boxOf(name));
}

export const overlays = (names, className) =>
  [...names].filter(isSpot).map((name) => over(name, element("div", { className })));

narrowScreen.onchange = () => frame && draw();
addEventListener("resize", () => magnified && drawLens());
