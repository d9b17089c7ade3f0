// What the reader does on a page: forms sent without leaving it, renaming, copying, the theme and keys.
import { refresh } from "./live.js";

const NOTICE_MS = 5000;
const ERROR_NOTICE_MS = 12_000;

const find = (selector) => document.querySelector(selector);
let noticeTimer;

function showNotice(text, isError = false) {
  const notice = find("#notice");
  notice.textContent = text;
  notice.className = isError ? "failed" : "";
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), isError ? ERROR_NOTICE_MS : NOTICE_MS);
}

function showRenameForm(isShown) {
  const form = find("#rename");
  const title = find("#title");
  form.hidden = !isShown;
  title.parentNode.hidden = isShown;
  form.reset();
  if (isShown) {
    form.elements.title.focus();
    form.elements.title.select();
  } else {
    title.focus();
  }
}

// Clears a form, but for what was typed while it was being sent.
function clearSent(form, sentFields) {
  const field = form.elements.content;
  const sentText = sentFields.get("content");
  let unsent = field?.value;
  if (unsent?.startsWith(sentText)) unsent = unsent.slice(sentText.length);
  form.reset();
  if (unsent) field.value = unsent;
}

async function post(url, body) {
  try {
    const response = await fetch(url, { method: "POST", body, headers: { accept: "application/json" } });
    return await response.json();
  } catch {
    return { error: { message: "The server does not answer. Is `sessions web` running?" } };
  }
}

// Sends a form and shows the outcome. What was typed stays in it unless it has been stored.
async function send(form) {
  form.setAttribute("aria-busy", "true");
  const fields = new URLSearchParams(new FormData(form));
  const answer = await post(form.getAttribute("action"), fields);
  form.removeAttribute("aria-busy");
  if (answer.error) {
    showNotice(answer.error.message, true);
    return;
  }
  if (answer.place) {
    location.assign(answer.place);
    return;
  }
  if (form === find("#rename")) showRenameForm(false);
  else if (!form.matches("[data-at-once]")) clearSent(form, fields);
  await refresh();
  // The form's own button may be gone.
  if (document.activeElement === document.body) find("main").focus({ preventScroll: true });
  showNotice(answer.notice);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  const question = form.dataset.sure;
  if (!question || confirm(question)) send(form);
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-at-once]")) send(target.form);
});

function switchTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = localStorage.theme ?? systemTheme;
  const next = current === "dark" ? "light" : "dark";
  localStorage.theme = next;
  document.documentElement.dataset.theme = next;
}

// In a narrow window, the sidebar is a menu that opens over the page.
function isSidebarOpen() {
  return document.body.classList.contains("choosing");
}

function setSidebarOpen(isOpen) {
  document.body.classList.toggle("choosing", isOpen);
  find("#menu").ariaExpanded = isOpen;
}

function revealSidebar() {
  if (!find("#sidebar").offsetParent) setSidebarOpen(true);
}

function closeMenu() {
  find(".menu[open]")?.removeAttribute("open");
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    showNotice("Copied.");
  } catch {
    getSelection().selectAllChildren(button.previousElementSibling);
    showNotice("It is selected; copy it with the keyboard.");
  }
}

document.addEventListener("click", (event) => {
  const clicked = (selector) => event.target.closest(selector);
  const opensNewTab = event.ctrlKey || event.metaKey;
  if (!clicked(".menu > summary")) closeMenu();
  if (clicked("#title, #listed [aria-current]") && !opensNewTab) {
    event.preventDefault();
    const wasSidebarOpen = isSidebarOpen();
    setSidebarOpen(false);
    if (!wasSidebarOpen) showRenameForm(true);
  } else if (clicked("#theme")) {
    switchTheme();
  } else if (clicked("#menu")) {
    setSidebarOpen(!isSidebarOpen());
  } else if (clicked("[data-copy]")) {
    copy(clicked("[data-copy]"));
  }
});

function focusSearch() {
  find("#search").select();
  find("#search").focus();
}

function stepThroughSessions(step) {
  const links = [...document.querySelectorAll("#listed a")];
  const current = links.includes(document.activeElement) ? document.activeElement : find("#listed [aria-current]");
  links[Math.max(0, links.indexOf(current) + step)]?.focus();
}

const SIDEBAR_KEYS = {
  "/": focusSearch,
  j: () => stepThroughSessions(1),
  k: () => stepThroughSessions(-1),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Escape") {
    closeMenu();
    setSidebarOpen(false);
    if (find("#rename:not([hidden])")) showRenameForm(false);
  } else if (event.key === "Enter" && hasModifier && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  } else if (event.key in SIDEBAR_KEYS && !isTyping && !hasModifier) {
    event.preventDefault();
    revealSidebar();
    SIDEBAR_KEYS[event.key]();
  }
});

// A page opens at the message that was linked to, or else at its last, unless the reader is paging forward.
function scrollOnLoad() {
  const log = find("#log");
  const linkedTurn = find(".sought");
  const isPagingForward = new URLSearchParams(location.search).has("after");
  if (linkedTurn) linkedTurn.scrollIntoView({ block: "center" });
  else if (log && !isPagingForward) log.scrollTop = log.scrollHeight;
  find("#listed [aria-current]")?.scrollIntoView({ block: "nearest" });
}

scrollOnLoad();
