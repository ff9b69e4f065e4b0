import { target } from "./fields.js";
import { attempt } from "./forms.js";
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
  if (!content.trim() || isAnswering()) return;
  attempt(composer, async () => {
    const conversation_id = composer.dataset.conversation || null;
    const message = { content, conversation_id, ...target(to) };
    const response = await call("POST", "/api/chat", message, { "Idempotency-Key": keyOf(message) });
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
let correcting = Promise.resolve();

function choose(value) {
  settled = picker.value = value;
  sessionStorage.setItem(choiceKey(), value);
}

function settle() {
  byArrow = false;
  if (picker.value === settled) return;
  choose(picker.value);
  correcting = correcting.then(correct).catch(complain);
}

// A closed list changes with each arrow key, so a choice made that way waits for Enter, or for the focus to leave.
let byArrow = false;
picker.onpointerdown = () => (byArrow = false);
picker.onkeydown = ({ key, altKey }) => (key === "Enter" ? settle() : (byArrow = key !== " " && !altKey));
picker.onchange = () => (byArrow ? sessionStorage.setItem(choiceKey(), picker.value) : settle());
picker.onblur = settle;
const kept = sessionStorage.getItem(choiceKey());
if ([...picker.options].some(({ value }) => value === kept)) choose(kept);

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
on("submit", ".correction form", (undo) => {
  if (picker.value === `agent:${undo.closest(".reply").dataset.correctedTo}`) choose("");
});
on("click", "[data-ask-again]", (button) => {
  send(button.closest(".turn").querySelector(".asked").textContent, button.dataset.askAgain);
});
