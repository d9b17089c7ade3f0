// Updates a region of the page in place, so that focus, scrolling, open folds and typed text stay as they are.
// idiomorph does the work. The vendored file is dist/idiomorph.esm.js of its npm package, unaltered.
import { Idiomorph } from "./vendor/idiomorph-0.8.0.esm.js";

// The reader or page.js sets these, so the server's copy must not undo them.
const LOCAL_ATTRIBUTES = new Set(["open", "hidden", "aria-busy"]);

// idiomorph matches elements by id. A form's id says what it does, so that one button never turns into another.
function identifyForms(region) {
  for (const form of region.querySelectorAll("form:not([id])")) {
    const values = [...form.querySelectorAll("[type=hidden]")].map((field) => field.value);
    form.setAttribute("id", [form.getAttribute("action"), ...values].join());
  }
}

// To match the white space after a new element, idiomorph would move the elements that follow it, and moving one
// resets its selection and scrolling. What has an id is a block or a flex item, so this space does not show.
function removeSpaceAfterIds(region) {
  for (const element of region.querySelectorAll("[id]")) {
    const next = element.nextSibling;
    if (next instanceof Text && !next.data.trim()) next.remove();
  }
}

function beforeNodeMorphed(node, fresh) {
  if (node.isEqualNode(fresh)) return false;
  if (node instanceof HTMLInputElement) {
    // idiomorph would overwrite what is typed. The default shows only while nothing is.
    node.defaultValue = fresh.defaultValue;
  }
  return true;
}

function beforeAttributeUpdated(name, element) {
  const isInputValue = name === "value" && element instanceof HTMLInputElement;
  return !isInputValue && !LOCAL_ATTRIBUTES.has(name);
}

export function updateRegion(region, fresh) {
  for (const tree of [region, fresh]) {
    identifyForms(tree);
    removeSpaceAfterIds(tree);
  }
  Idiomorph.morph(region, fresh, { callbacks: { beforeNodeMorphed, beforeAttributeUpdated } });
}
