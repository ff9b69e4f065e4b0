// Sends forms to the API. A form says what it wants in attributes:
//   data-api              "METHOD /path"
//   data-body             JSON to send beside its controls
//   data-ask              a question to confirm first
//   data-reveal           a field of the answer to show this once
//   data-done, data-go    a notice, and a page to go to; {field} is filled in from the answer
//   data-into             the id of an element that takes an HTML answer
//   data-follow-location  go where the answer's `location` says
// An answer's `warning` is always shown, until it is dismissed.

import { read } from "./fields.js";
import { refresh } from "./live.js";
import { call } from "./net.js";
import { confirmed, notify, notifyOnNextPage, reveal, warn } from "./notices.js";

const busy = new WeakSet();
const asLoaded = new WeakMap([...document.querySelectorAll("#form")].map((form) => [form, read(form)]));

export async function submit(form, button) {
  const { api, ask, done, go, into, followLocation, reveal: secret } = form.dataset;
  if (ask && !(await confirmed(ask, button.textContent.trim() || "Delete"))) return;
  await attempt(form, async () => {
    const [method, path] = api.split(" ");
    const response = await call(method, path, bodyOf(form, method));
    if (into) return (document.getElementById(into).innerHTML = await response.text());
    const answer = response.status === 204 ? {} : await response.json();
    const filled = (text) => text.replace(/\{([\w.]+)\}/g, (_, at) => at.split(".").reduce((it, key) => it[key], answer));
    if (answer[secret]) await reveal(secret.replace("_", " "), answer[secret]);
    if (answer.warning) await warn(answer.warning);
    if (done) (go ? notifyOnNextPage : notify)(filled(done));
    if (go || followLocation !== undefined) return location.assign(go ? filled(go) : answer.location);
    form.reset();
    await refresh();
  });
}

/** Does the form's work, once at a time. A failure is shown, and what was typed stays. */
export async function attempt(form, work) {
  if (busy.has(form)) return;
  const problem = form.querySelector("[data-problem]");
  busy.add(form);
  form.ariaBusy = "true";
  if (problem) problem.hidden = true;
  for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  try {
    await work();
  } catch (error) {
    if (!problem) return notify(error.message, "bad");
    problem.textContent = error.message;
    problem.hidden = false;
    markFields(form, error.message);
    problem.scrollIntoView({ block: "nearest" });
  } finally {
    busy.delete(form);
    form.ariaBusy = null;
  }
}

function bodyOf(form, method) {
  if (form.enctype === "multipart/form-data") return new FormData(form);
  const before = method === "PATCH" && asLoaded.get(form);
  // Only what was changed, so that another admin's change to another field stands.
  const isNews = ([name, value]) => !before || JSON.stringify(value) !== JSON.stringify(before[name]);
  const fields = Object.fromEntries(Object.entries(read(form)).filter(isNews));
  return method === "DELETE" ? undefined : { ...JSON.parse(form.dataset.body ?? "{}"), ...fields };
}

/** The API names a field as in "options.base_branch: why; name: why". */
function markFields(form, message) {
  for (const [, name] of message.matchAll(/(\w+)(?:\.\d+)?: /g)) {
    const named = form.querySelectorAll(`:is(input, select, textarea)[name="${name}"]`);
    if (named.length !== 1) continue;
    named[0].ariaInvalid = "true";
    named[0].closest("details")?.setAttribute("open", "");
  }
}
