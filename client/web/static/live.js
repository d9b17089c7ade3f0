// Keeps a page as the server would draw it now. Only the regions marked `data-live` change.
import { updateRegion } from "./region.js";

const session = document.body.dataset.session;
// Times such as "5m ago" go stale by themselves.
const REDRAW_MS = 20_000;
// A page grows with its session. A reader who is at its end has it cut back at this many turns.
const MAX_TURNS = 200;
// How far below the view the last turn may end, for the reader to count as at the end.
const END_MARGIN_PX = 80;

const find = (selector) => document.querySelector(selector);

function isAtEnd() {
  const log = find("#log[data-latest]");
  if (!log) return false;
  const lastTurn = find("#turns > :last-child");
  return lastTurn.getBoundingClientRect().bottom < log.getBoundingClientRect().bottom + END_MARGIN_PX;
}

function hasLiveContent() {
  return Boolean(find("main [data-live]"));
}

// The frame is the navigation and the sidebar, which cost less than the whole page.
function frameUrl() {
  return `/frame?${new URLSearchParams({ current: session, path: location.pathname })}`;
}

function pageUrl() {
  const url = new URL(location);
  const turns = find("#turns[data-since]");
  if (!turns) return url;
  const isTooLong = turns.children.length > MAX_TURNS || find("#later");
  const shouldCutBack = isTooLong && isAtEnd();
  if (!shouldCutBack) url.searchParams.set("since", turns.dataset.since);
  return url;
}

// An empty text hides the warning.
function showWarning(text) {
  const badge = find("#offline");
  badge.textContent = text;
  badge.hidden = !text;
}

function updateRegions(freshPage) {
  const focused = document.activeElement;
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = freshPage.getElementById(region.id);
    if (fresh) updateRegion(region, fresh);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

let isDeleted = false;

async function redraw(wholePage) {
  const response = await fetch(wholePage ? pageUrl() : frameUrl()).catch(() => null);
  const status = response?.status;
  if (wholePage && session) isDeleted = status === 404;
  if (!response || status === 401 || status >= 500) {
    showWarning(status === 503 ? "No daemon" : "Not connected");
    return;
  }
  showWarning(isDeleted ? "Deleted" : "");
  if (find("main.waiting")) {
    location.reload();
    return;
  }
  const freshPage = new DOMParser().parseFromString(await response.text(), "text/html");
  const wasAtEnd = isAtEnd();
  updateRegions(freshPage);
  if (wholePage && response.ok) document.title = freshPage.title;
  if (wholePage && wasAtEnd) find("#log").scrollTop = find("#log").scrollHeight;
}

let queue = Promise.resolve();
// The redraw that is queued and has not begun.
let pending = null;

function redrawPending() {
  const { wholePage } = pending;
  pending = null;
  return redraw(wholePage);
}

// Queues a redraw. They run one at a time, and all that are asked for meanwhile become one.
export function refresh(wholePage = true) {
  if (pending) {
    pending.wholePage ||= wholePage;
  } else {
    pending = { wholePage };
    queue = queue.then(redrawPending).catch(console.error);
  }
  return queue;
}

// An id of null stands for any session.
function isOnPage(id) {
  return id === null || id === session || Boolean(find(`main [href="/sessions/${id}"]`));
}

let stream;

// A browser has six connections to a server, so a hidden tab gives its own back.
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource("/changes");
  stream.onmessage = ({ data }) => {
    const changedIds = JSON.parse(data);
    refresh(session ? changedIds.some(isOnPage) : hasLiveContent());
  };
  stream.onerror = () => refresh(false);
}

listen();
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => stream?.close());
addEventListener("pageshow", (event) => {
  if (event.persisted) listen();
});
setInterval(() => {
  if (stream?.readyState === EventSource.CLOSED) listen();
  if (!document.hidden) refresh(hasLiveContent());
}, REDRAW_MS);
