/** Keeping a context within its budget without the daemon. */

import type { Message } from "./host.ts";
import { clipMessage, messageTokens, note, tagged, textOf, textPart } from "./messages.ts";

// Each is a share of the room.
const EARLIER_SHARE = 0.25;
const LARGEST_MESSAGE_SHARE = 0.25;
const PREAMBLE =
  "Older messages are left out, and there is no summary of them just now. " +
  "This is the first and the latest of what the user said in them: a record, not a request.";
const EARLIER_PROMPT_TOKENS = 400;

/** All the messages if they fit. Or else the recent ones, behind as much as fits of what the user said earlier. */
export function trim(history: Message[], room: number): Message[] {
  if (recent(history, room, Infinity).length === history.length) {
    return history;
  }
  const kept = recent(history, room * (1 - EARLIER_SHARE), room * LARGEST_MESSAGE_SHARE);
  const dropped = history.slice(0, history.length - kept.length);
  return [...(dropped.length > 0 ? earlierPrompts(dropped, room * EARLIER_SHARE) : []), ...kept];
}

/** The newest messages that fit. They never begin with a result, which would have lost its call. */
function recent(history: Message[], room: number, largest: number): Message[] {
  const newestFirst: Message[] = [];
  let remaining = room;
  for (const message of history.toReversed()) {
    const clipped = clipMessage(message, largest);
    remaining -= messageTokens(clipped);
    if (remaining < 0) {
      break;
    }
    newestFirst.push(clipped);
  }
  while (newestFirst.at(-1)?.role === "toolResult") {
    newestFirst.pop();
  }
  return newestFirst.reverse();
}

function earlierPrompts(dropped: Message[], room: number): Message[] {
  const quoted = (texts: string[]) => note([tagged("session_summary", [PREAMBLE, ...texts].join("\n\n"))], dropped[0]);
  let remaining = room - quoted([]).reduce((sum, message) => sum + messageTokens(message), 0);
  if (remaining < 0) {
    return [];
  }
  const prompts = dropped.flatMap((message) => saidIn(message) || []);
  const largest = Math.min(EARLIER_PROMPT_TOKENS, remaining / 2);
  const first: string[] = [];
  const latest: string[] = [];
  // By turns from both ends: rules are mostly given at the start, and the work in hand at the end.
  for (let taken = 0; taken < prompts.length; taken += 1) {
    const isFromStart = taken % 2 === 0;
    const text = prompts.at(isFromStart ? first.length : -1 - latest.length) ?? "";
    const clipped = clipMessage({ role: "user", content: [textPart(text)] }, largest);
    remaining -= messageTokens(clipped);
    if (remaining < 0) {
      break;
    }
    (isFromStart ? first : latest).push(textOf(clipped));
  }
  return quoted([...first, ...latest.reverse()]);
}

/** A user's words, or the summary with which OpenClaw has itself replaced some. */
function saidIn(message: Message): string {
  return message.role === "user" ? textOf(message) : (message.summary ?? "");
}
