// Filters out accidental double clicks, and handles the keys that step through a game.

// A double click takes less time than this, and two deliberate clicks take longer.
const MILLISECONDS_A_DOUBLE_CLICK = 250;

let previous = {};

// Unlike `disabled`, this lets a button keep the focus.
export const setDisabled = (button, isDisabled) => button.setAttribute("aria-disabled", isDisabled);

// The first half of a double click often puts another control under the pointer, such as Play
// again. The second half must not press it. But one town may really be clicked twice in a row.
function isUnmeant(control, { detail, timeStamp }) {
  if (detail < 2 || control === previous.control) return false;
  if (control.closest("#hints")) return false; // Choosing a hint only moves the outline.
  const name = control.dataset.click;
  const isSameName = name !== undefined && name === previous.control?.dataset.click;
  return !isSameName || timeStamp - previous.timeStamp < MILLISECONDS_A_DOUBLE_CLICK;
}

function filterClick(event) {
  const control = event.target.closest("button, a, label, summary, #chart");
  if (control && (control.matches("[aria-disabled=true]") || isUnmeant(control, event))) {
    event.preventDefault();
    event.stopPropagation();
  } else if (control) {
    previous = { control, timeStamp: event.timeStamp };
  }
}

addEventListener("click", filterClick, { capture: true });

// `step(by)` gets -1 or 1 for an arrow, and minus or plus infinity for Home or End.
export function stepWithKeys(step, isPossible = () => true) {
  addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!by || event.altKey || event.metaKey || !isPossible()) return;
    event.preventDefault(); // These keys would also change a list that has the focus.
    step(by);
  });
}
