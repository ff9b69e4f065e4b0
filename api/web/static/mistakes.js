// Shows each mistake in a form beside its field, with labels in place of the API's names.

import { controlsOf, hasBadPair, rowsOf } from "./fields.js";

const PLACE = String.raw`\w+(?:\.[^.:;]+)*: `;
let shown = 0;

const named = (owner, name) => controlsOf(owner).find((control) => control.getAttribute("name") === name);

/** Shows what the browser can tell by itself, and says whether there was nothing. */
export function isFilledIn(form) {
  clearMistakes(form);
  for (const control of form.querySelectorAll("input, select, textarea")) {
    const why = whatIsWrong(control);
    if (why) mark(control, why);
  }
  return !focusFirst(form);
}

function whatIsWrong(control) {
  const { validity, required, value, type, dataset } = control;
  if (validity.badInput) return "Enter a number.";
  if (required && !value.trim()) {
    if (type === "file") return "Choose a file.";
    if (type === "select-one") return "Choose one.";
    return dataset.default ? `This cannot be empty. The default is ${dataset.default}.` : "Fill this in.";
  }
  if (hasBadPair(control)) return "Write each pair as NAME=value, on a line of its own.";
  return validity.stepMismatch ? "Enter a whole number." : control.validationMessage;
}

/** The API writes "steps.0.prompt: why; name: why". What concerns no field goes in `problem`. */
export function showMistakes(form, message, problem) {
  const others = [];
  for (const part of message.split(new RegExp(`; (?=${PLACE})`))) {
    const place = part.match(new RegExp(`^${PLACE}`))?.[0] ?? "";
    const path = place.slice(0, -2).split(".");
    const isOfKind = path[0] === named(form, "kind")?.value; // a connection's kind leads the path
    const [control, item] = find(form, path.slice(isOfKind ? 1 : 0));
    const why = control || isOfKind ? part.slice(place.length) : part;
    const [worded, mentioned] = withLabels(form, why);
    if (control ?? mentioned) mark(control ?? mentioned, (item ?? "") + sentence(worded));
    else others.push(sentence(worded));
  }
  problem.textContent = others.join(" ");
  problem.hidden = !others.length;
  if (!focusFirst(form)) problem.scrollIntoView({ block: "nearest" });
}

export function clearMistakes(form) {
  for (const note of form.querySelectorAll(".mistake")) note.remove();
  for (const problem of form.querySelectorAll("[data-problem]")) problem.hidden = true;
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

/** The control at a path, and which of its items is meant. */
function find(owner, [name, ...rest]) {
  const control = named(owner, name);
  if (!control || control.type === "hidden") return [];
  if (!rest.length) return [control];
  const { kind } = control.dataset;
  if (kind !== "group" && kind !== "rows") return [control, isNaN(rest[0]) ? `${rest[0]}: ` : `Item ${Number(rest[0]) + 1}: `];
  const [inner, path] = kind === "rows" ? [rowsOf(control)[rest[0]], rest.slice(1)] : [control, rest];
  if (!inner) return [control];
  const found = find(inner, path);
  return found.length ? found : [inner];
}

/** Also gives the first field that the text names. A plain word such as "url" is left as it is. */
function withLabels(form, text) {
  let first;
  const worded = text.replace(/(?<![\w'"“{/.=-])[a-z]+(_[a-z]+)+\b/g, (name) => {
    const control = form.querySelector(`[name="${name}"][data-label]`);
    first ??= control;
    return control ? `“${control.dataset.label}”` : name;
  });
  return [worded, first];
}

const sentence = (text) => text.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/(?<![.?!…])$/, ".");

function mark(control, why) {
  const known = document.getElementById(control.getAttribute("aria-describedby"));
  if (control.ariaInvalid && known) return known.append(` ${why}`);
  const note = Object.assign(document.createElement("p"), { id: `mistake-${++shown}`, className: "mistake", textContent: why });
  control.ariaInvalid = "true";
  control.setAttribute("aria-describedby", note.id);
  if (control.matches("fieldset, details")) control.firstElementChild.after(note);
  else (control.closest("label, .actions, .box") ?? control).after(note);
  for (let group = control; (group = group.closest("details:not([open])")); ) group.open = true;
}

function focusFirst(form) {
  const first = form.querySelector("[aria-invalid]");
  (first?.querySelector("input, select, textarea, button") ?? first)?.focus();
  if (first) document.getElementById(first.getAttribute("aria-describedby")).scrollIntoView({ block: "nearest" });
  return first;
}
