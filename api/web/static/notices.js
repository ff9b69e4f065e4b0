const NOTICE_MS = 6000;
let latest;

/** It replaces the last one, so that no "Saved" stands beside a failure. */
export function notify(text, tone = "") {
  const notice = Object.assign(document.createElement("p"), { className: `notice ${tone}`, textContent: text });
  latest?.remove();
  latest = notice;
  document.querySelector(".notices").append(notice);
  setTimeout(() => notice.remove(), tone ? 2 * NOTICE_MS : NOTICE_MS);
}

export const notifyOnNextPage = (text) => sessionStorage.setItem("notice", text);

export function confirmed(question, verb) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("#question").textContent = question;
  dialog.querySelector(".danger").textContent = verb;
  return answerTo(dialog);
}

export async function reveal(name, secret) {
  const dialog = document.getElementById("secret");
  dialog.querySelector("h2 span").textContent = name;
  dialog.querySelector("code").textContent = secret;
  await answerTo(dialog);
  dialog.querySelector("code").textContent = "";
}

export function warn(text) {
  const dialog = document.getElementById("warning");
  dialog.querySelector("p").textContent = text;
  return answerTo(dialog);
}

function answerTo(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

if (sessionStorage.getItem("notice")) notify(sessionStorage.getItem("notice"));
sessionStorage.removeItem("notice");
