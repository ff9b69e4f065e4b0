// Set-up's pages: checks each row that says `data-check`, and offers what the connected sites can list.

import { names } from "./fields.js";
import { refresh } from "./live.js";
import { call } from "./net.js";

const CHECKS_AT_ONCE = 3; // a browser opens only six connections to a site
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const begun = new Set();
const running = new Set();
const unchecked = () => [...document.querySelectorAll("[data-check]")];

function markRunning() {
  for (const row of unchecked()) if (running.has(row.dataset.check)) row.querySelector(".badge").textContent = "Checking…";
}

async function checkRows() {
  for (let path; (path = unchecked().map((row) => row.dataset.check).find((each) => !begun.has(each))); ) {
    begun.add(path);
    running.add(path);
    markRunning();
    await call("POST", path).catch(() => {}); // the row then stays unchecked, with its button
    running.delete(path);
    await refresh();
    markRunning();
  }
}

/** In `query`, a value such as {project_key} is that field's. Typing is never held up. */
function offer(field, query) {
  const form = field.form;
  const isList = field.tagName === "TEXTAREA"; // which cannot have a datalist
  const choices = isList ? make("div", { className: "actions", role: "group", ariaLabel: "Pick from these" }) : make("datalist");
  const trouble = make("small", { role: "status", hidden: true });
  choices.id = `choices-${field.name}`;
  if (!isList) field.setAttribute("list", choices.id);
  field.closest("label").after(choices, trouble);

  const typed = () => names(field.value);
  const quoted = (name) => (names(name).length > 1 ? `"${name}"` : name);
  const isSame = (one, other) => one.toLowerCase() === other.toLowerCase();
  const mark = () => choices.querySelectorAll("button").forEach((each) => (each.ariaPressed = typed().some((it) => isSame(it, each.value))));
  const toggle = ({ target: { value, ariaPressed } }) => {
    const others = typed().filter((each) => !isSame(each, value));
    field.value = (ariaPressed === "true" ? others : [...others, value]).map(quoted).join(", ");
    mark();
  };
  const choice = ({ value, label }) =>
    isList ? make("button", { type: "button", className: "small", value, textContent: label, onclick: toggle }) : make("option", { value, label });

  let latest;
  async function load() {
    const filled = Object.entries(query).map(([name, value]) => [name, value.replace(/\{(\w+)\}/, (_, of) => form.elements[of].value.trim())]);
    const asked = new URLSearchParams(filled.filter(([, value]) => value));
    if (latest === String(asked)) return;
    latest = String(asked);
    const isReady = asked.has("project_key") || !query.project_key;
    const answer = isReady ? await call("GET", `/api/choices?${asked}`).then((it) => it.json()).catch((error) => ({ error })) : {};
    if (latest !== String(asked)) return;
    choices.replaceChildren(...(answer.items ?? []).map(choice));
    const failures = answer.error ? [`Nothing to pick from. ${answer.error.message}`] : (answer.failures ?? []);
    Object.assign(trouble, { hidden: !failures.length, textContent: failures.join(" ") });
    mark();
  }
  field.addEventListener("input", mark);
  form.addEventListener("change", load);
  load();
}

for (let started = 0; started < CHECKS_AT_ONCE; started++) checkRows();
const offers = JSON.parse(document.querySelector("meta[name=offers]")?.content ?? "{}");
for (const [name, query] of Object.entries(offers)) offer(document.querySelector(`#form [name=${name}]`), query);
