/** Making the context that the daemon has laid out, of OpenClaw's own messages. */

import type { ClippedResult, Layout, Reply } from "../../typescript/methods.ts";
import type { Message } from "./host.ts";
import { clipMessage, note, partsOf, textOf, textPart, tokensIn } from "./messages.ts";

const INTERRUPTION =
  "Your last turn was cut short, and this brief says where things stood. " +
  "Check what its last step did before you repeat it.";
// No message is cut to less than this share of the room. It is better to summarize more.
const SMALLEST_CLIP_SHARE = 1 / 8;
const COMPARED_CHARACTERS = 40;

/** The context, or undefined if it is too large even with its largest messages cut. */
export function applyLayout(
  history: Message[],
  layout: Layout,
  brief: string | null,
  room: number,
): Message[] | undefined {
  const cut = cutIn(history, layout.last_dropped);
  const ownSummary = history.slice(0, cut).filter((message) => isSummaryAfter(layout.last_dropped, message));
  const kept = [...ownSummary, ...withClippedResults(history.slice(cut), layout.clipped)];
  const before = note(layout.before, history[0]);
  const after = note(brief ? [...layout.after, INTERRUPTION, brief] : layout.after, history.at(-1));
  const roomLeft = room - tokensIn([...before, ...after]);
  for (let share = 1; share >= SMALLEST_CLIP_SHARE; share /= 2) {
    const clipped = kept.map((message) => clipMessage(message, room * share));
    if (tokensIn(clipped) <= roomLeft) {
      return [...before, ...clipped, ...after];
    }
  }
  return undefined;
}

/** Whether it is a summary of OpenClaw's own that is too new to have gone into the daemon's. */
function isSummaryAfter(lastDropped: Reply | null, message: Message): boolean {
  return message.role === "compactionSummary" && (message.timestamp ?? 0) > (lastDropped?.stored_at_ms ?? 0);
}

/** The index of the first message to keep. */
function cutIn(history: Message[], lastDropped: Reply | null): number {
  let index = lastDropped ? indexOfReply(history, lastDropped) + 1 : 0;
  while (history[index]?.role === "toolResult") {
    index += 1;
  }
  return index;
}

/**
 * Find a stored reply, or else the one before it: OpenClaw leaves out idle heartbeats and failed replies.
 *
 * Its messages have no ids here. A reply has the time at which it began, and is stored when it ends. That alone would
 * find it, were it not that OpenClaw stores replies again when it shortens a result before them.
 */
function indexOfReply(history: Message[], reply: Reply): number {
  const isEarlier = (message: Message) =>
    message.role === "assistant" && (message.timestamp ?? 0) <= reply.stored_at_ms;
  const isSame = (message: Message) => {
    const call = partsOf(message).find((part) => part.type === "toolCall");
    return plainId(call?.id) === plainId(reply.call_id) && textOf(message).startsWith(reply.opening);
  };
  const isDistinct = Boolean(reply.call_id ?? reply.opening);
  const index = isDistinct ? history.findLastIndex((message) => isEarlier(message) && isSame(message)) : -1;
  return index >= 0 ? index : history.findLastIndex(isEarlier);
}

/** OpenClaw takes out of a call's id what a provider would refuse. */
function plainId(id: string | null | undefined): string {
  return (id ?? "").replace(/[^A-Za-z0-9]/g, "");
}

function withClippedResults(messages: Message[], results: ClippedResult[]): Message[] {
  const byId = new Map(results.map((result) => [plainId(result.call_id), result.text]));
  return messages.map((message) => {
    const clipped = message.role === "toolResult" ? byId.get(plainId(message.toolCallId)) : undefined;
    if (clipped === undefined) {
      return message;
    }
    // Some providers use an id again.
    const isSameResult = clipped.startsWith(textOf(message).slice(0, COMPARED_CHARACTERS));
    const shorter = { ...message, content: [textPart(clipped)] };
    return isSameResult && tokensIn([shorter]) < tokensIn([message]) ? shorter : message;
  });
}
