// Keeps the page current: `data-poll` reloads it every so many seconds, and `data-follow` streams a reply.

import { morph, parse } from "./morph.js";
import { call, isRecovering } from "./net.js";
import { followReplies, isFollowed } from "./replies.js";

const PATIENCE_MS = 20_000;
const RETRY_SECONDS = 3;
const stale = document.getElementById("stale");
let latest = 0;
let timer;

export async function refresh() {
  const mine = ++latest;
  try {
    const response = await call("GET", location.pathname + location.search, undefined, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = parse(await response.text());
    if (mine !== latest) return;
    // A stream knows more of its reply than the page does.
    for (const reply of page.querySelectorAll("[data-follow]")) {
      const shown = isFollowed(reply.id) && document.getElementById(reply.id);
      if (shown) reply.replaceWith(shown.cloneNode(true));
    }
    document.title = page.title;
    morph(document.getElementById("shell"), page.getElementById("shell"));
    stale.hidden = true;
    document.dispatchEvent(new Event("refreshed"));
    watch();
  } catch (error) {
    if (mine !== latest || isRecovering()) return; // net.js says what is wrong, and when it is over
    stale.querySelector("span").textContent = error.message;
    stale.hidden = false;
    clearTimeout(timer);
    timer = setTimeout(refresh, (error.retryAfter || RETRY_SECONDS) * 1000);
  }
}

export function watch() {
  clearTimeout(timer);
  if (isRecovering() || document.hidden) return;
  followReplies(refresh);
  const seconds = document.querySelector("[data-poll]")?.dataset.poll;
  if (seconds) timer = setTimeout(refresh, seconds * 1000);
}

document.addEventListener("recovered", () => document.getElementById("sidebar") && refresh());
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && document.querySelector("[data-poll], [data-follow], #composer")) refresh();
});
