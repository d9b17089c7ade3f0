// Forms without leaving the page, renaming, copying and keys.
import { refresh } from "./live.js";

const find = (selector) => document.querySelector(selector);
let fading;

function tell(text, hasFailed = false) {
  Object.assign(find("#notice"), { textContent: text, className: hasFailed ? "failed" : "" });
  clearTimeout(fading);
  fading = setTimeout(() => (find("#notice").textContent = ""), hasFailed ? 12_000 : 5000);
}

function showRenaming(isShown) {
  const [form, title] = [find("#rename"), find("#title")];
  [form.hidden, title.parentNode.hidden] = [!isShown, isShown];
  form.reset();
  (isShown ? form.elements.title : title).focus();
  if (isShown) form.elements.title.select();
}

// All but what was typed while it was being sent.
function clear(form, sent) {
  const field = form.elements.content;
  const rest = field?.value.startsWith(sent.get("content")) ? field.value.slice(sent.get("content").length) : field?.value;
  form.reset();
  if (rest) field.value = rest;
}

// What was typed stays in the form unless it has been stored.
async function send(form) {
  form.setAttribute("aria-busy", "true");
  const body = new URLSearchParams(new FormData(form));
  const answer = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { accept: "application/json" } })
    .then((response) => response.json())
    .catch(() => ({ error: { message: "The server does not answer. Is `sessions web` running?" } }));
  form.removeAttribute("aria-busy");
  if (answer.error) return tell(answer.error.message, true);
  if (answer.place) return location.assign(answer.place);
  if (form === find("#rename")) showRenaming(false);
  else if (!("atOnce" in form.dataset)) clear(form, body);
  await refresh();
  // The form's own button may be gone.
  if (document.activeElement === document.body) find("main").focus({ preventScroll: true });
  tell(answer.notice);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (!form.hasAttribute("aria-busy") && (!form.dataset.sure || confirm(form.dataset.sure))) send(form);
});

document.addEventListener("change", ({ target }) => target.form?.matches("[data-at-once]") && send(target.form));

function switchTheme() {
  const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
}

function showSidebar(isShown) {
  find("#menu").ariaExpanded = document.body.classList.toggle("choosing", isShown);
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    tell("Copied.");
  } catch {
    getSelection().selectAllChildren(button.previousElementSibling);
    tell("It is selected; copy it with the keyboard.");
  }
}

document.addEventListener("click", (event) => {
  const on = (selector) => event.target.closest(selector);
  if (!on(".menu > summary")) find(".menu[open]")?.removeAttribute("open");
  if (on("#title, #listed [aria-current]") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    const wasChoosing = document.body.classList.contains("choosing");
    showSidebar(false);
    if (!wasChoosing) showRenaming(true);
  } else if (on("#theme")) switchTheme();
  else if (on("#menu")) showSidebar();
  else if (on("[data-copy]")) copy(on("[data-copy]"));
});

function stepThroughSessions(step) {
  const links = [...document.querySelectorAll("#listed a")];
  const at = links.includes(document.activeElement) ? document.activeElement : find("#listed [aria-current]");
  links[Math.max(0, links.indexOf(at) + step)]?.focus();
}

function revealSidebar() {
  if (!find("#sidebar").offsetParent) showSidebar(true);
}

const KEYS = {
  "/": () => (revealSidebar(), find("#search").select(), find("#search").focus()),
  j: () => (revealSidebar(), stepThroughSessions(1)),
  k: () => (revealSidebar(), stepThroughSessions(-1)),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Escape") {
    find(".menu[open]")?.removeAttribute("open");
    showSidebar(false);
    if (find("#rename:not([hidden])")) showRenaming(false);
  } else if (event.key === "Enter" && hasModifier && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  } else if (event.key in KEYS && !isTyping && !hasModifier) {
    event.preventDefault();
    KEYS[event.key]();
  }
});

const log = find("#log");
if (find(".sought")) find(".sought").scrollIntoView({ block: "center" });
else if (log && !new URLSearchParams(location.search).has("after")) log.scrollTop = log.scrollHeight;
find("#listed [aria-current]")?.scrollIntoView({ block: "nearest" });
