import { submit, submitChoice } from "./forms.js";
import { onChoice } from "./lists.js";
import { watch } from "./live.js";
import { notify } from "./notices.js";
import { on } from "./on.js";

on("submit", "[data-api]", (form, event) => {
  event.preventDefault();
  submit(form, event.submitter);
});

// The browser's own bubbles name one mistake at a time, and vanish. mistakes.js shows them instead.
on("click", "[data-api] button", ({ form }) => (form.noValidate = true));

onChoice("[data-on-change] select", submitChoice);
onChoice("[data-filters] select", ({ form }) => form.requestSubmit());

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
on("click", "[data-remove-row]", (button) => {
  const row = button.closest("[data-row]");
  row.parentElement.querySelector(":scope > [data-add-row]").focus();
  row.remove();
});

on("click", "[data-copy]", async ({ previousElementSibling: text }) => {
  getSelection().selectAllChildren(text); // without HTTPS there is no clipboard, and Ctrl-C must do
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  notify("Copied.");
});

document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
watch();
