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
import { clearMistakes, isFilledIn, showMistakes } from "./mistakes.js";
import { call } from "./net.js";
import { confirmed, notify, notifyOnNextPage, reveal, warn } from "./notices.js";

const busy = new WeakSet();
const chosenMeanwhile = new WeakMap();
const asLoaded = new WeakMap([...document.querySelectorAll("#form")].map((form) => [form, read(form)]));

/** Says whether it was saved. */
export async function submit(form, button) {
  const { api, ask, done, go, into, followLocation, reveal: secret } = form.dataset;
  if (!isFilledIn(form)) return false;
  if (ask && !(await confirmed(ask, button.textContent.trim() || "Delete"))) return false;
  return attempt(form, async () => {
    const [method, path] = api.split(" ");
    const response = await call(method, path, bodyOf(form, method));
    if (into) return (document.getElementById(into).innerHTML = await response.text());
    const answer = response.status === 204 ? {} : await response.json();
    const filled = (text) => text.replace(/\{([\w.]+)\}/g, (_, at) => at.split(".").reduce((it, key) => it[key], answer));
    form.dispatchEvent(new Event("saved", { bubbles: true }));
    if (answer[secret]) await reveal(secret.replace("_", " "), answer[secret]);
    if (answer.warning) await warn(answer.warning);
    if (done) (go ? notifyOnNextPage : notify)(filled(done));
    if (go || followLocation !== undefined) return location.assign(go ? filled(go) : answer.location);
    if (!("onChange" in form.dataset)) form.reset();
    await refresh();
  });
}

/** A list that saves at once always ends up showing what is stored. */
export async function submitChoice(list) {
  const { form, value } = list;
  if (!value) return;
  if (busy.has(form)) return chosenMeanwhile.set(list, value);
  const isSaved = await submit(form);
  // The page may not have been refreshed. A list of things to do, such as "Correct to…", stores nothing itself.
  if (isSaved && !list.dataset.options) for (const option of list.options) option.defaultSelected = option.value === value;
  const next = chosenMeanwhile.get(list);
  chosenMeanwhile.delete(list);
  form.reset();
  if (next && list.isConnected) submitChoice(Object.assign(list, { value: next }));
}

/** Does the form's work, once at a time. A failure is shown, and what was typed stays. */
export async function attempt(form, work) {
  if (busy.has(form)) return false;
  const problem = form.querySelector("[data-problem]");
  busy.add(form);
  form.ariaBusy = "true";
  clearMistakes(form);
  try {
    await work();
    return true;
  } catch (error) {
    if (problem) showMistakes(form, error.message, problem);
    else notify("onChange" in form.dataset ? `The change failed. ${error.message}` : error.message, "bad");
    return false;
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
