import { target } from "./fields.js";
import { attempt } from "./forms.js";
import { onChoice } from "./lists.js";
import { refresh } from "./live.js";
import { call } from "./net.js";
import { notify } from "./notices.js";
import { on } from "./on.js";

const composer = document.getElementById("composer");
const { content: box, target: picker } = composer.elements;
const draftKey = () => `draft:${composer.dataset.user}:${composer.dataset.conversation}`;
const unansweredKey = () => `unanswered:${draftKey()}`;
const choiceKey = () => `choice:${composer.dataset.user}:${composer.dataset.conversation}`;
const lastReply = () => [...document.querySelectorAll(".reply")].at(-1);
const isAnswering = () => document.querySelector("[data-follow]");
const complain = (error) => notify(error.message, "bad");

/** A message whose answer was lost keeps its key, even over a reload, so that it is not stored twice. */
function keyOf(message) {
  const text = JSON.stringify(message);
  const last = JSON.parse(sessionStorage.getItem(unansweredKey()));
  const key = last?.text === text ? last.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(unansweredKey(), JSON.stringify({ text, key }));
  return key;
}

function send(content, to) {
  if (!content.trim()) return;
  if (isAnswering()) return sayWhyNot();
  attempt(composer, async () => {
    const conversation_id = composer.dataset.conversation || null;
    const message = { content, conversation_id, ...target(to) };
    const response = await call("POST", "/api/chat", message, { headers: { "Idempotency-Key": keyOf(message) } });
    sessionStorage.removeItem(unansweredKey());
    response.body.cancel(); // the page follows the reply as HTML instead
    if (box.value.startsWith(content)) box.value = box.value.slice(content.length);
    sessionStorage.removeItem(draftKey());
    sessionStorage.removeItem(choiceKey());
    composer.dataset.conversation = response.headers.get("X-Conversation-Id");
    choose(picker.value);
    history.replaceState(null, "", `/chat/${composer.dataset.conversation}`);
    await refresh();
    document.getElementById("scroller").scrollTop = 0;
    box.focus();
  });
}

function sayWhyNot() {
  const question = document.querySelector(".call.asks");
  question?.scrollIntoView({ block: "nearest" });
  notify(`Not sent yet. ${document.getElementById(question ? "after-confirmation" : "after-reply").textContent}`);
}

function stop() {
  if (isAnswering()) call("POST", isAnswering().dataset.cancel).catch(complain);
}

/** Another agent than the router's corrects it. The router's own choice takes the correction back. */
async function correct() {
  const { request, routedTo, correctedTo } = lastReply()?.dataset ?? {};
  const { agent_id } = target(picker.value);
  if (routedTo === undefined || !agent_id || agent_id === Number(correctedTo)) return;
  if (agent_id !== Number(routedTo)) {
    const reply = await call("POST", "/api/routing/corrections", { request_id: request, correct_agent_id: agent_id });
    notify((await reply.json()).effect);
  } else if (correctedTo) {
    await call("DELETE", `/api/routing/corrections/${request}`);
  }
  await refresh();
}

let settled = picker.value;
let shown = settled; // ahead of `settled` while arrow keys move through the list
let correcting = Promise.resolve();
const isOffered = (choice) => [...picker.options].some(({ value }) => value === choice);

function choose(value) {
  settled = shown = picker.value = value;
  sessionStorage.setItem(choiceKey(), value);
}

onChoice("#composer select", ({ value }) => {
  const before = settled;
  choose(value);
  correcting = correcting.then(correct).catch((error) => {
    if (settled === value) choose(before);
    notify(`The correction failed. ${error.message}`, "bad");
  });
});
picker.onchange = picker.onkeyup = () => sessionStorage.setItem(choiceKey(), (shown = picker.value));
if (isOffered(sessionStorage.getItem(choiceKey()))) choose(sessionStorage.getItem(choiceKey()));

// Agents come and go while the page is open.
picker.onfocus = () => refresh();
document.addEventListener("refreshed", () => {
  if (isOffered(shown)) {
    if (picker.value !== shown) picker.value = shown;
    return;
  }
  choose("");
  notify("The agent or recipe that you chose has been deleted, so the router now picks.", "warn");
});

composer.onsubmit = (event) => {
  event.preventDefault();
  send(box.value, picker.value);
};
box.value ||= sessionStorage.getItem(draftKey()) ?? "";
box.oninput = () => sessionStorage.setItem(draftKey(), box.value);
box.onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && !event.shiftKey && matchMedia("not (pointer: coarse)").matches) {
    event.preventDefault();
    composer.requestSubmit();
  }
};

on("click", "[data-stop]", stop);
on("click", "[data-pick]", ({ dataset }) => {
  choose(dataset.pick);
  box.focus();
});
on("saved", ".correction form", (undo) => {
  if (picker.value === `agent:${undo.closest(".reply").dataset.correctedTo}`) choose("");
});
on("click", "[data-ask-again]", (button) => {
  send(button.closest(".turn").querySelector(".asked").textContent, button.dataset.askAgain);
});
