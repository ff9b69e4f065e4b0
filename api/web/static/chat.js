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
    composer.dataset.conversation = response.headers.get("X-Conversation-Id");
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
  if (routedTo === undefined || !agent_id) return;
  if (agent_id !== Number(routedTo)) {
    await call("POST", "/api/routing/corrections", { request_id: request, correct_agent_id: agent_id });
  } else if (correctedTo) {
    await call("DELETE", `/api/routing/corrections/${request}`);
  }
  await refresh();
}

let correcting = Promise.resolve(); // in turn, since arrow keys change the choice quickly
picker.onchange = () => (correcting = correcting.then(correct).catch(complain));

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
  picker.value = dataset.pick;
  box.focus();
});
on("click", "[data-ask-again]", (button) => {
  send(button.closest(".turn").querySelector(".asked").textContent, button.dataset.askAgain);
});
