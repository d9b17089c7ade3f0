// Keeping a page as the server would draw it now. Only what is marked `data-live` changes.

const session = document.body.dataset.session;
// Times such as "5m ago" go stale by themselves.
const REDRAW_MS = 20_000;

const isBeingEdited = (node) =>
  [...node.querySelectorAll("input:not([type=hidden]), textarea, select")].some(
    (field) =>
      field.offsetParent &&
      (field === document.activeElement ||
        (field.tagName === "SELECT" ? field.selectedIndex > 0 : field.value !== field.defaultValue)),
  );

const focusable = (node) => [...node.querySelectorAll("a[href], button, summary")];

function update(old, fresh) {
  if ("live" in old.dataset && "live" in fresh.dataset) return merge(old, fresh);
  const folds = fresh.querySelectorAll("details");
  old.querySelectorAll("details").forEach((fold, n) => folds[n]?.toggleAttribute("open", fold.open));
  if (old.isEqualNode(fresh) || isBeingEdited(old)) return old;
  const focused = [old, ...focusable(old)].indexOf(document.activeElement);
  old.replaceWith(fresh);
  [fresh, ...focusable(fresh)][focused]?.focus({ preventScroll: true });
  return fresh;
}

// Children are matched by id, or else in order. One that is as it was is not touched.
function merge(old, fresh) {
  const unnamed = [...old.children].filter((child) => !child.id);
  const named = new Map([...old.children].map((child) => [child.id, child]));
  const wanted = [...fresh.children].map((child) => {
    const twin = child.id ? named.get(child.id) : unnamed.shift();
    return twin ? update(twin, child) : child;
  });
  for (const child of [...old.children]) if (!wanted.includes(child)) child.remove();
  const focused = document.activeElement;
  wanted.forEach((child, n) => old.children[n] === child || old.insertBefore(child, old.children[n] ?? null));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  Object.assign(old.dataset, fresh.dataset);
  return old;
}

function address(isWhole) {
  if (!isWhole) return `/frame?${new URLSearchParams({ current: session, path: location.pathname })}`;
  const url = new URL(location);
  const since = document.querySelector("#turns")?.dataset.since;
  if (since) url.searchParams.set("since", since);
  return url;
}

function isEndShown(log) {
  const last = document.querySelector("#turns").lastElementChild;
  return last.getBoundingClientRect().bottom < log.getBoundingClientRect().bottom + 80;
}

async function redraw(isWhole) {
  const response = await fetch(address(isWhole)).catch(() => null);
  document.querySelector("#offline").hidden = response?.status < 500 && response.status !== 401;
  if (!response?.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const log = document.querySelector("#log[data-latest]");
  const wasAtEnd = log && isEndShown(log);
  for (const region of document.querySelectorAll("[data-live]:not([data-live] *)")) {
    const twin = fresh.getElementById(region.id);
    if (twin) merge(region, twin);
  }
  if (isWhole) document.title = fresh.title;
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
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
    const isLinked = (id) => id === null || id === session || document.querySelector(`main [href="/sessions/${id}"]`);
    refresh(session ? ids.some(isLinked) : Boolean(document.querySelector("main [data-live]")));
  };
  stream.onerror = () => refresh(false);
}

listen();
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => stream?.close());
addEventListener("pageshow", (event) => event.persisted && listen());
setInterval(() => {
  if (stream?.readyState === EventSource.CLOSED) listen();
  if (!document.hidden) refresh(Boolean(document.querySelector("main [data-live]")));
}, REDRAW_MS);
