// Keeping a page as the server would draw it now. Only what is marked `data-live` changes.
import { morph } from "./morph.js";

const session = document.body.dataset.session;
// Times such as "5m ago" go stale by themselves.
const REDRAW_MS = 20_000;
// A page grows with its session. A reader who is at its end has it cut back at this many turns.
const MOST_TURNS = 200;

const find = (selector) => document.querySelector(selector);

function isAtEnd() {
  const [log, last] = [find("#log[data-latest]"), find("#turns > :last-child")];
  return log && last.getBoundingClientRect().bottom < log.getBoundingClientRect().bottom + 80;
}

function address(isWhole) {
  if (!isWhole) return `/frame?${new URLSearchParams({ current: session, path: location.pathname })}`;
  const [url, turns] = [new URL(location), find("#turns[data-since]")];
  const isCutBack = isAtEnd() && (turns?.children.length > MOST_TURNS || find("#later"));
  if (turns && !isCutBack) url.searchParams.set("since", turns.dataset.since);
  return url;
}

function warn(text) {
  Object.assign(find("#offline"), { textContent: text, hidden: !text });
}

let isDeleted = false;

async function redraw(isWhole) {
  const response = await fetch(address(isWhole)).catch(() => null);
  const status = response?.status;
  if (isWhole && session) isDeleted = status === 404;
  if (!response || status === 401 || status >= 500) return warn(status === 503 ? "No daemon" : "Not connected");
  warn(isDeleted ? "Deleted" : "");
  if (find("main.waiting")) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const [wasAtEnd, focused] = [isAtEnd(), document.activeElement];
  for (const region of document.querySelectorAll("[data-live]")) {
    const twin = fresh.getElementById(region.id);
    if (twin) morph(region, twin);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isWhole && response.ok) document.title = fresh.title;
  if (isWhole && wasAtEnd) find("#log").scrollTop = find("#log").scrollHeight;
}

let queue = Promise.resolve();
let waiting = null;

// One at a time, and however many are asked for meanwhile become one.
export function refresh(isWhole = true) {
  if (waiting) {
    waiting.isWhole ||= isWhole;
    return queue;
  }
  const own = (waiting = { isWhole });
  queue = queue.then(() => ((waiting = null), redraw(own.isWhole))).catch(console.error);
  return queue;
}

let stream;

// A browser has six connections to a server, so a hidden tab gives its own back.
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource("/changes");
  stream.onmessage = ({ data }) => {
    const ids = JSON.parse(data);
    const isLinked = (id) => id === null || id === session || find(`main [href="/sessions/${id}"]`);
    refresh(session ? ids.some(isLinked) : Boolean(find("main [data-live]")));
  };
  stream.onerror = () => refresh(false);
}

listen();
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => stream?.close());
addEventListener("pageshow", (event) => event.persisted && listen());
setInterval(() => {
  if (stream?.readyState === EventSource.CLOSED) listen();
  if (!document.hidden) refresh(Boolean(find("main [data-live]")));
}, REDRAW_MS);
