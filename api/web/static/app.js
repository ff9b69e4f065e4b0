import { submit } from "./forms.js";
import { watch } from "./live.js";
import { notify } from "./notices.js";
import { on } from "./on.js";

on("submit", "[data-api]", (form, event) => {
  event.preventDefault();
  submit(form, event.submitter);
});

// A closed list changes with each arrow key, so a choice made that way waits for Enter.
const AT_ONCE = ":is([data-on-change], [data-filters]) select";
let byArrow = false;
on("pointerdown", AT_ONCE, () => (byArrow = false));
on("keydown", AT_ONCE, (list, { key, altKey }) => {
  if (key === "Enter" && byArrow && list.value) list.form.requestSubmit();
  byArrow = !["Enter", " "].includes(key) && !altKey;
});
on("change", AT_ONCE, (list) => byArrow || list.form.requestSubmit());

on("focusin", "[data-options]", (list) => {
  if (list.length > 1) return;
  const { children } = document.getElementById(list.dataset.options).content.cloneNode(true);
  list.append(...children);
  list.querySelector(`option[value="${list.dataset.except}"]`)?.remove();
});

on("click", "[data-add-row]", (button) => {
  const row = button.previousElementSibling.content.firstElementChild.cloneNode(true);
  button.previousElementSibling.before(row);
  row.querySelector("[name]").focus();
});
on("click", "[data-remove-row]", (button) => button.closest("[data-row]").remove());

on("click", "[data-copy]", async ({ previousElementSibling: text }) => {
  getSelection().selectAllChildren(text); // without HTTPS there is no clipboard, and Ctrl-C must do
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  notify("Copied.");
});

document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
watch();
