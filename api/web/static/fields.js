// Reads a form's controls as JSON. api/web/forms.py names the kinds.

const trimmed = (texts) => texts.map((text) => text.trim()).filter(Boolean);
const lines = (text) => trimmed(text.split("\n"));
const OWNERS = "form, [data-row], [data-kind=group]";

/** Split at commas and lines, but not inside "quotes", or the braces of a glob. */
export function names(text) {
  const items = text.matchAll(/ *["“]([^"”\n]*)["”] *(?=[,，、\n]|$)|(?:\{[^{}\n]*\}|[^,，、\n])+/g);
  return trimmed([...items].map(([plain, quoted]) => quoted ?? plain));
}

const PAIR = /^([^=:]+)[=:](.*)$/;
const pairs = (text) => Object.fromEntries(lines(text).map((line) => line.match(PAIR).slice(1).map((half) => half.trim())));

export const hasBadPair = (control) => control.dataset.kind?.endsWith("pairs") && !lines(control.value).every((line) => PAIR.test(line));

/** "agent:3" as {agent_id: 3}. */
export function target(value) {
  const [kind, id] = value.split(":");
  return id ? { [`${kind}_id`]: Number(id) } : {};
}

/** What is typed replaces the stored secret, a tick removes it, and otherwise it is kept. */
function secretOf(control) {
  const { kind } = control.dataset;
  const text = control.value;
  const ticked = [...(control.closest(".secret")?.querySelectorAll(":checked") ?? [])];
  if (!text.trim() && !ticked.length) return undefined;
  if (kind === "secret_pairs") return { ...Object.fromEntries(ticked.map((box) => [box.value, null])), ...pairs(text) };
  if (!text.trim()) return null;
  return kind === "secret_lines" ? lines(text) : text;
}

function valueOf(control) {
  const { kind, empty } = control.dataset;
  const text = control.value;
  if (kind === "group") return read(control);
  if (kind === "rows") return rowsOf(control).map(read);
  if (kind === "ticks") return [...control.querySelectorAll(":checked")].map((box) => box.value);
  if (kind === "boolean") return control.checked;
  if (kind === "names") return names(text);
  if (kind === "lines") return lines(text);
  if (kind === "pairs") return pairs(text);
  if (kind?.startsWith("secret")) return secretOf(control);
  if (!text.trim()) return empty && JSON.parse(empty);
  if (kind === "maybe") return text === "True";
  return ["id", "integer", "number"].includes(kind) ? Number(text) : text;
}

export const rowsOf = (control) => [...control.querySelectorAll(":scope > [data-row]")];

export const controlsOf = (owner) =>
  [...owner.querySelectorAll("[name]")].filter((control) => control.parentElement.closest(OWNERS) === owner);

export function read(owner) {
  const values = {};
  for (const control of controlsOf(owner)) {
    if (control.dataset.kind === "target") Object.assign(values, target(control.value));
    else values[control.getAttribute("name")] = valueOf(control);
  }
  return values;
}
