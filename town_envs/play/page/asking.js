// Requests to the server, and the notices that say why one is slow or has failed.

import { $ } from "./elements.js";

const MILLISECONDS_BETWEEN_CHECKS = 600;
const MILLISECONDS_A_NOTICE = 8000;

const overdue = new Set();
let noticeTimer, onLost;

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export async function fetched(path, request) {
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error("the server is not answering. Is the command still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const isLost = response.status === 404;
  throw Object.assign(new Error(error ?? "the server failed to answer"), { isLost });
}

export async function ask(path, body, signal) {
  const posted = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const timer = setTimeout(async () => {
    overdue.add(timer);
    while (overdue.has(timer)) await explainTheWait();
  }, MILLISECONDS_BETWEEN_CHECKS);
  try {
    return await (await fetched(path, { ...posted, signal })).json();
  } finally {
    clearTimeout(timer);
    overdue.delete(timer);
    if (!overdue.size) $("compiling").hidden = true;
  }
}

async function explainTheWait() {
  const status = await fetched("status").then((response) => response.json()).catch(() => ({}));
  if (status.compiling && overdue.size) $("compiling").hidden = false;
  await pause(MILLISECONDS_BETWEEN_CHECKS);
}

// `action` follows an answer that the server no longer has this game, as after a restart.
export const whenLost = (action) => (onLost = action);

// With no error, takes the last one away.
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
