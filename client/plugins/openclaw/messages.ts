/** Measuring OpenClaw's messages, and cutting them down. A message that needs no cut stays the same object. */

import type { Message, Part } from "./host.ts";

const FRAME_TOKENS = 8;
const IMAGE_TOKENS = 1600;
// Each match is about a token: a piece of a word or a number, some blanks or signs, or one character of a large script.
const PIECE = /[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|\d{1,3}|\s{2,8}|\n|[!-/:-@[-`{-~]{1,2}|[\u00a0-\u07ff]{1,2}|\S/g;
const MARGIN = 1.15;
// A text is cut by its characters, and the part that is kept may be denser in tokens than the rest.
const CLIP_MARGIN = 0.9;

const counted = new WeakMap<Message, number>();

/** An estimate that needs no daemon. */
export function tokensIn(messages: Message[]): number {
  return messages.reduce((sum, message) => sum + messageTokens(message), 0);
}

export function messageTokens(message: Message): number {
  let tokens = counted.get(message);
  if (tokens === undefined) {
    const parts = message.content === undefined ? [textPart(JSON.stringify(message))] : partsOf(message);
    tokens = parts.reduce((sum, part) => sum + partTokens(part), FRAME_TOKENS);
    counted.set(message, tokens);
  }
  return tokens;
}

function partTokens(part: Part): number {
  return part.type === "image" ? IMAGE_TOKENS : textTokens(part.text ?? part.thinking ?? JSON.stringify(part));
}

export function textTokens(text: string): number {
  let pieces = 0;
  while (PIECE.test(text)) {
    pieces += 1;
  }
  return Math.ceil(pieces * MARGIN);
}

export function textPart(text: string): Part {
  return { type: "text", text };
}

export function partsOf(message: Message): Part[] {
  return typeof message.content === "string" ? [textPart(message.content)] : (message.content ?? []);
}

export function textOf(message: Message): string {
  const texts = partsOf(message).filter((part) => part.type === "text");
  return texts.map((part) => part.text).join("\n");
}

/** Cut a message down to about `tokens`. Thinking is signed, so it stays whole. */
export function clipMessage(message: Message, tokens: number): Message {
  const size = messageTokens(message);
  if (size <= tokens) {
    return message;
  }
  if (message.content === undefined) {
    // Such as a summary, or a shell command's output. Its `role` is shorter than the mark of a cut, and so stays.
    return clipStrings(message, (tokens / size) * CLIP_MARGIN) as Message;
  }
  const parts = partsOf(message);
  const keepsImages = parts.filter((part) => part.type === "image").length * IMAGE_TOKENS < tokens;
  const isFixed = (part: Part) => part.type === "thinking" || (part.type === "image" && keepsImages);
  const fixedTokens = parts.filter(isFixed).reduce((sum, part) => sum + partTokens(part), FRAME_TOKENS);
  const share = (Math.max(0, tokens - fixedTokens) / (size - fixedTokens || 1)) * CLIP_MARGIN;
  return { ...message, content: parts.map((part) => (isFixed(part) ? part : clipPart(part, share))) };
}

function clipPart(part: Part, share: number): Part {
  switch (part.type) {
    case "image":
      return textPart("[A picture is left out.]");
    case "text":
      return { ...part, text: clipText(part.text ?? "", share) };
    case "toolCall":
      return { ...part, arguments: clipStrings(part.arguments, share) };
    default:
      return part;
  }
}

function clipStrings(value: unknown, share: number): unknown {
  if (Array.isArray(value)) {
    return value.map((item) => clipStrings(item, share));
  }
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, clipStrings(item, share)]));
  }
  return typeof value === "string" ? clipText(value, share) : value;
}

/** Keep this share of a text, as its head and its tail. */
function clipText(text: string, share: number): string {
  const kept = Math.floor(text.length * share);
  const tailLength = Math.floor(kept / 3);
  // Half a surrogate pair is refused by some providers.
  const head = text.slice(0, kept - tailLength).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - tailLength).replace(/^[\udc00-\udfff]/, "");
  const clipped = `${head}\n[… ${text.length - kept} characters cut …]\n${tail}`;
  return clipped.length < text.length ? clipped : text;
}

/** A message of ours. OpenClaw shows the model its time, so that is a neighbour's: a new one would spoil the cache. */
export function note(texts: string[], neighbour: Message | undefined): Message[] {
  if (texts.length === 0) {
    return [];
  }
  return [{ role: "user", content: [textPart(texts.join("\n\n"))], timestamp: neighbour?.timestamp ?? Date.now() }];
}

/** Wrap text in a tag, escaping whatever in the text could close that tag. */
export function tagged(name: string, text: string): string {
  const escaped = text.replace(new RegExp(`<\\s{0,20}/(?=\\s{0,20}${name})`, "gi"), "<\\");
  return `<${name}>\n${escaped}\n</${name}>`;
}
