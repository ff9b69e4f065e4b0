// Reads a form's controls as JSON. api/web/forms.py names the kinds.

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const OWNERS = "form, [data-row], [data-kind=group]";

function pair(line) {
  const [, name, value] = line.match(/^([^=:]+)[=:](.*)$/) ?? [];
  if (!name) throw new Error("Write each pair as NAME=value, on a line of its own.");
  return [name.trim(), value.trim()];
}

/** "agent:3" as {agent_id: 3}. */
export function target(value) {
  const [kind, id] = value.split(":");
  return id ? { [`${kind}_id`]: Number(id) } : {};
}

function valueOf(control) {
  const { kind, nullable } = control.dataset;
  const text = control.value;
  if (kind === "group") return read(control);
  if (kind === "rows") return [...control.querySelectorAll(":scope > [data-row]")].map(read);
  if (kind === "ticks") return [...control.querySelectorAll(":checked")].map((box) => box.value);
  if (kind === "boolean") return control.checked;
  if (kind === "lines") return lines(text);
  if (kind === "pairs") return Object.fromEntries(lines(text).map(pair));
  // An empty secret is one to keep. An empty anything else is cleared, or left to its default.
  if (!text.trim()) return nullable && !kind.startsWith("secret") ? null : undefined;
  return ["id", "integer", "number"].includes(kind) ? Number(text) : text;
}

export function read(owner) {
  const values = {};
  for (const control of owner.querySelectorAll("[name]")) {
    if (control.parentElement.closest(OWNERS) !== owner) continue;
    if (control.dataset.kind === "target") Object.assign(values, target(control.value));
    else values[control.getAttribute("name")] = valueOf(control);
  }
  return values;
}
