// Keeps the page current: `data-poll` reloads it every so many seconds, and `data-follow` streams a reply.

import { morph, parse } from "./morph.js";
import { call, isRecovering, recover } from "./net.js";

const streams = new Map();
let latest = 0;
let timer;

export async function refresh() {
  const mine = ++latest;
  try {
    const page = parse(await (await call("GET", location.pathname + location.search)).text());
    if (mine !== latest) return;
    // A stream knows more of its reply than the page does.
    for (const reply of page.querySelectorAll("[data-follow]")) {
      const shown = streams.has(reply.id) && document.getElementById(reply.id);
      if (shown) reply.replaceWith(shown.cloneNode(true));
    }
    document.title = page.title;
    morph(document.getElementById("shell"), page.getElementById("shell"));
  } catch {
    // The page stays as it is, and net.js says so if the server is gone.
  }
  watch();
}

export function watch() {
  clearTimeout(timer);
  if (isRecovering()) return;
  for (const reply of document.querySelectorAll("[data-follow]")) if (!streams.has(reply.id)) follow(reply);
  const seconds = document.querySelector("[data-poll]")?.dataset.poll;
  if (seconds && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

function follow({ id, dataset }) {
  const stream = new EventSource(dataset.follow);
  streams.set(id, stream);
  const endThen = (next) => () => {
    stream.close();
    streams.delete(id);
    next();
  };
  stream.onmessage = ({ data }) => morph(document.getElementById(id), parse(JSON.parse(data).html).getElementById(id));
  stream.addEventListener("done", endThen(refresh));
  stream.onerror = endThen(recover);
}

document.addEventListener("recovered", () => document.getElementById("sidebar") && refresh());
document.addEventListener("visibilitychange", watch);
