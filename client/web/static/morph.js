// Making an element like a fresh copy of itself by the least change, so that focus, scrolling, folds and what is
// typed stay as they are.

// The reader, or our script, sets these.
const NOT_THE_SERVERS = new Set(["open", "hidden", "aria-busy"]);

// A form is known by what it does, so that one button never turns into another.
function keyOf(node) {
  if (node.nodeName !== "FORM") return node.nodeName + (node.id ?? "");
  const fields = [...node.querySelectorAll("[type=hidden]")].map((field) => field.value);
  return [node.getAttribute("action"), ...fields].join();
}

function takeAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (NOT_THE_SERVERS.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType !== Node.ELEMENT_NODE) return Object.assign(old, { data: fresh.data });
  takeAttributes(old, fresh);
  const twins = Map.groupBy(old.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = twins.get(keyOf(child))?.shift();
    return twin ? morph(twin, child) : child;
  });
  for (const spare of [...twins.values()].flat()) spare.remove();
  // Moving an element resets it, so the text between elements gives way to them.
  let place = old.firstChild;
  for (const child of wanted) {
    while (place && place !== child && place.nodeType !== Node.ELEMENT_NODE && child.nodeType === Node.ELEMENT_NODE) {
      const next = place.nextSibling;
      place.remove();
      place = next;
    }
    if (place === child) place = place.nextSibling;
    else old.insertBefore(child, place);
  }
  return old;
}
