// Follows the replies that are under way. A browser gives all tabs six connections to a host between them,
// so only the tab that was used last keeps a stream open. The others take one frame now and then.

import { morph, parse } from "./morph.js";
import { recover } from "./net.js";

const GLANCE_MS = 2000;
const tabs = new BroadcastChannel("replies");
const followed = new Set();
const streams = new Map(); // those that are open and have given a frame, each with how to pause it
let isLeading = false;

export const isFollowed = (id) => followed.has(id);

export function followReplies(whenDone) {
  for (const { id, dataset } of document.querySelectorAll("[data-follow]")) {
    if (followed.has(id)) continue;
    followed.add(id);
    lead();
    follow(id, dataset.follow, whenDone);
  }
}

function follow(id, path, whenDone) {
  if (document.hidden || !document.getElementById(id)) return followed.delete(id);
  const stream = new EventSource(path);
  const close = () => {
    stream.close();
    streams.delete(id);
  };
  const pause = () => {
    close();
    setTimeout(follow, GLANCE_MS, id, path, whenDone);
  };
  const end = (next) => {
    close();
    followed.delete(id);
    next();
  };
  stream.onmessage = ({ data }) => {
    const [shown, frame] = [document, parse(JSON.parse(data).html)].map((page) => page.getElementById(id));
    if (shown) morph(shown, frame);
    if (!shown?.dataset.follow) end(whenDone);
    else if (isLeading) streams.set(id, pause);
    else pause();
  };
  stream.onerror = () => end(recover);
}

function lead() {
  if (!followed.size) return;
  isLeading = true;
  tabs.postMessage("leading");
}

tabs.onmessage = () => {
  isLeading = false;
  for (const pause of streams.values()) pause();
};
addEventListener("focus", lead);
