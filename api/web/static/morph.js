// Brings the page in line with new HTML, and leaves alone what the reader has opened, typed or focused.

export function morph(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  // These are the reader's, or a script's.
  if (node.matches("[data-keep], [data-problem], [data-options], form:has([aria-invalid])") && isSameRole(node, wanted)) return;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  let place = node.firstChild;
  for (const child of [...wanted.childNodes]) {
    const match = child.id ? laterWithId(place, child.id) : !place?.id && place;
    if (!match || match.nodeName !== child.nodeName) {
      node.insertBefore(child, place);
      continue;
    }
    place = removeUntil(place, match).nextSibling;
    morph(match, child);
  }
  removeUntil(place, null);
}

const isSameRole = (node, wanted) => Object.keys(node.dataset).join() === Object.keys(wanted.dataset).join();

function laterWithId(node, id) {
  while (node && node.id !== id) node = node.nextSibling;
  return node;
}

function removeUntil(node, end) {
  while (node !== end) {
    const next = node.nextSibling;
    node.remove();
    node = next;
  }
  return end;
}

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
