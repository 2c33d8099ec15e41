// Requests to the server, and the notices that say why one is slow or has failed.

import { $ } from "./elements.js";

const MILLISECONDS_BETWEEN_CHECKS = 600;
const MILLISECONDS_OF_SILENCE = 10000;
const MILLISECONDS_A_NOTICE = 8000;

const overdue = new Set();
let noticeTimer, onLost;

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

function unanswered() {
  throw new Error("the server is not answering. Is the command still running?");
}

// With a `body` the request is a POST. `read` extracts the result from the response.
export async function ask(path, body, { signal, read = (response) => response.json() } = {}) {
  const posted = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const attempt = new AbortController();
  signal?.addEventListener("abort", () => attempt.abort());
  const timer = setTimeout(watchOverdue, MILLISECONDS_BETWEEN_CHECKS, attempt);
  try {
    const request = { ...posted, signal: attempt.signal };
    const response = await fetch(`/api/${path}`, request).catch(unanswered);
    if (response.ok) return await read(response).catch(unanswered);
    const { error } = await response.json().catch(() => ({}));
    const isLost = response.status === 404;
    throw Object.assign(new Error(error ?? "the server failed to answer"), { isLost });
  } finally {
    clearTimeout(timer);
    overdue.delete(attempt);
    if (!overdue.size) $("compiling").hidden = true;
  }
}

// An agent may take any length of time, as long as the server still answers status requests.
async function watchOverdue(attempt) {
  const giveUpLater = () => setTimeout(() => attempt.abort(), MILLISECONDS_OF_SILENCE);
  let deadline = giveUpLater();
  overdue.add(attempt);
  while (overdue.has(attempt)) {
    const status = await fetch("/api/status", { signal: attempt.signal })
      .then((response) => response.json())
      .catch(() => undefined);
    if (status) {
      clearTimeout(deadline);
      deadline = giveUpLater();
    }
    if (status?.compiling && overdue.size) $("compiling").hidden = false;
    await pause(MILLISECONDS_BETWEEN_CHECKS);
  }
  clearTimeout(deadline);
}

// Calls `action` when the server says that it no longer has this game, as after a restart.
export const whenLost = (action) => (onLost = action);

// Shows an error. Without an argument, hides the previous error.
export function complain(error, tryAgain) {
  $("trouble").hidden = !error;
  $("cause").textContent = error ? `Sorry: ${error.message}` : "";
  $("retry").hidden = !tryAgain || Boolean(error.isLost);
  $("retry").onclick = () => {
    complain();
    tryAgain();
  };
  if (error?.isLost) onLost();
}

export function notify(words) {
  clearTimeout(noticeTimer);
  $("notice").textContent = words;
  noticeTimer = setTimeout(() => ($("notice").textContent = ""), MILLISECONDS_A_NOTICE);
}
