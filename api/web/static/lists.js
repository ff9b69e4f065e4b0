// Lists that act as soon as something is chosen.

import { on } from "./on.js";

/** A closed list changes with each arrow key, so a choice made that way waits for Enter, or for the focus to leave. */
export function onChoice(selector, act) {
  let byKey = false;
  let before; // the value that the keys have moved away from
  const settle = (list) => {
    const hasMoved = before !== undefined && before !== list.value;
    [byKey, before] = [false, undefined];
    if (hasMoved) act(list);
  };
  on("pointerdown", selector, () => (byKey = false));
  on("keydown", selector, (list, event) => {
    if (event.key === "Escape") list.value = before ?? list.value;
    if (event.key === "Enter" && before !== undefined) event.preventDefault(); // or the list would open
    if (["Enter", "Escape"].includes(event.key)) return settle(list);
    byKey = event.key !== " " && !event.altKey;
    before ??= list.value;
  });
  on("change", selector, (list) => {
    if (byKey) return;
    before = undefined;
    act(list);
  });
  on("focusout", selector, settle);
}
