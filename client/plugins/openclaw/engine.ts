/** The context engine. None of its methods may throw: OpenClaw would then do without it until it is restarted. */

import { randomUUID } from "node:crypto";

import type { Daemon } from "./daemon.ts";
import { trim } from "./fallback.ts";
import {
  type Assembled,
  type AssembleParams,
  type CommitParams,
  type CompactParams,
  type CompactResult,
  compactWithOpenClaw,
  type Conversation,
  isIncognito,
  type Message,
} from "./host.ts";
import { applyLayout } from "./layout.ts";
import { textTokens, tokensIn } from "./messages.ts";
import type { Locate } from "./places.ts";
import type { Store } from "./store.ts";
import { ABOUT_TOOLS } from "./tools.ts";

const DEFAULT_BUDGET = 100_000;
// The daemon takes no budget outside these.
const SMALLEST_BUDGET = 100;
const LARGEST_BUDGET = 10_000_000;
// OpenClaw's messages are larger than the stored ones, by what it wraps around prompts. So less is asked for.
const ASKED_SHARES = [0.9, 0.65, 0.4];
// What is left of a context that must give way: to the turn's own messages, or after the provider has refused it.
const SHRINK = 0.7;
const TURNS_KEPT_BY_COMPACTION = 2;
const COMPACTION_TIMEOUT_MS = 170_000;

/** What is known of the turn that a conversation is in. */
interface Turn {
  conversation: Conversation;
  /** All the messages before it, of which a context has a part. */
  history: Message[];
  /** The tokens that the history may take before the first call of the model. */
  room: number;
  /** The size of the prompt, which `room` allows for. */
  promptTokens?: number;
  /** The last context, and the brief that it had. */
  context: Message[];
  brief: string | null;
  /** The most that a context may take, once the provider has refused one. */
  ceiling: number;
}

/** OpenClaw makes one for each turn or compaction, and disposes of it afterwards. */
export class Engine {
  readonly info = {
    id: "sessiond",
    name: "sessiond",
    ownsCompaction: true,
    transcriptSemantics: {
      currentTurnFence: "before-current-turn-entry-v1",
      turnAdvancementIdempotency: "atomic-idempotent-v1",
    },
  };

  readonly #daemon: Daemon;
  readonly #store: Store;
  readonly #locate: Locate;
  /** By conversation, until the turn is committed. */
  readonly #turns = new Map<string, Turn>();

  constructor(daemon: Daemon, store: Store, locate: Locate) {
    this.#daemon = daemon;
    this.#store = store;
    this.#locate = locate;
  }

  /** A message is stored with its turn. */
  ingest(): Promise<{ ingested: boolean }> {
    return Promise.resolve({ ingested: false });
  }

  async assemble(params: AssembleParams): Promise<Assembled> {
    const turn = this.#turns.get(params.sessionId);
    try {
      const messages = await (turn && isWithinTurn(params) ? this.#goOn(params, turn) : this.#begin(params, turn));
      return { messages, estimatedTokens: tokensIn(messages), systemPromptAddition: additionFor(params) };
    } catch (error) {
      this.#store.report("make a context", error);
      return { messages: params.messages, estimatedTokens: params.tokenBudget ?? 0 };
    }
  }

  async commitTurn(params: CommitParams): Promise<{ status: "committed" | "duplicate" }> {
    const turn = this.#turns.get(params.sessionId);
    this.#turns.delete(params.sessionId);
    if (isIncognito(params)) {
      return { status: "committed" };
    }
    const place = { database: params.admission.storePath, conversation: params.sessionId };
    const budget = turn && askedBudget(turn.room, ASKED_SHARES[0]);
    const isNew = await this.#store.storeTurn(place, params.advancementKey, { isFinished: true, budget });
    return { status: isNew ? "committed" : "duplicate" };
  }

  /** For `/compact`, and for a context that the provider has refused. */
  async compact(params: CompactParams): Promise<CompactResult> {
    const outcome = await this.#summarize(params);
    const turn = this.#turns.get(params.sessionId);
    if (turn === undefined || turn.context.length === 0) {
      return outcome;
    }
    // Whether or not there was anything to summarize, the next try must be smaller.
    const tokensBefore = tokensIn(turn.context);
    turn.ceiling = Math.floor(tokensBefore * SHRINK);
    return outcome.compacted
      ? outcome
      : { ok: true, compacted: true, result: { tokensBefore, tokensAfter: turn.ceiling } };
  }

  /** Store the turns that failed or were aborted, which OpenClaw does not commit, and any that were missed before. */
  async dispose(): Promise<void> {
    const uncommitted = [...this.#turns.values()].filter((turn) => !isIncognito(turn.conversation));
    this.#turns.clear();
    for (const { conversation } of uncommitted) {
      await this.#store.storeTurn(this.#locate(conversation), randomUUID(), { isFinished: false });
    }
    await this.#store.catchUp();
  }

  /** The context for a turn's first call of the model, or for another try at it. */
  async #begin(params: AssembleParams, earlierTry: Turn | undefined): Promise<Message[]> {
    const ceiling = earlierTry?.ceiling ?? Infinity;
    const room = Math.min(roomIn(params), ceiling);
    const brief = earlierTry?.brief ?? null;
    const turn: Turn = { conversation: params, history: params.messages, room, context: [], brief, ceiling };
    this.#turns.set(params.sessionId, turn);
    // To the daemon, a first try that failed looks like an interruption.
    return this.#fit(turn, room, { withBrief: earlierTry === undefined });
  }

  /** The context for a later call. OpenClaw hands back the first one, and adds the turn's own messages to the result. */
  async #goOn(params: AssembleParams, turn: Turn): Promise<Message[]> {
    const pendingTokens = pendingTokensOf(params);
    if (pendingTokens === 0) {
      // In a run that is never committed, the turn's own messages are among these.
      turn.context = trim(params.messages, turn.room);
      return turn.context;
    }
    turn.promptTokens ??= pendingTokens;
    // This budget, unlike the first, leaves no room for the system prompt or the reply.
    const room = Math.min(turn.room - (pendingTokens - turn.promptTokens), params.tokenBudget ?? Infinity);
    const fitting = [params.messages, turn.context].find((messages) => tokensIn(messages) <= room);
    return fitting ?? this.#fit(turn, Math.max(0, room) * SHRINK, { withBrief: false });
  }

  async #fit(turn: Turn, room: number, options: { withBrief: boolean }): Promise<Message[]> {
    const laidOut = await this.#layOut(turn, room, options.withBrief).catch((error: unknown) => {
      this.#store.report("make a context", error);
    });
    turn.context = laidOut ?? trim(turn.history, room);
    return turn.context;
  }

  async #layOut(turn: Turn, room: number, withBrief: boolean) {
    const session = await this.#sessionOf(turn.conversation);
    if (session === null) {
      return undefined;
    }
    for (const share of ASKED_SHARES) {
      const budget = askedBudget(room, share);
      const { layout, brief } = await this.#daemon.call("plugin.context", { session, budget, with_brief: withBrief });
      turn.brief = withBrief ? brief : turn.brief;
      const context = applyLayout(turn.history, layout, turn.brief, room);
      if (context) {
        return context;
      }
    }
    return undefined;
  }

  /** Only a model can follow instructions, so with any, OpenClaw's is asked first. */
  async #summarize(params: CompactParams): Promise<CompactResult> {
    const byModel = params.customInstructions?.trim() ? await compactWithOpenClaw(params) : undefined;
    if (byModel?.compacted) {
      return byModel;
    }
    return (await this.#compactInDaemon(params)) ?? byModel ?? compactWithOpenClaw(params);
  }

  async #compactInDaemon(params: CompactParams): Promise<CompactResult | undefined> {
    try {
      const session = await this.#sessionOf(params);
      if (session === null) {
        return undefined;
      }
      const window = askedBudget(params.tokenBudget ?? DEFAULT_BUDGET, ASKED_SHARES[0]);
      const settings = { context_window: window, keep_turns: TURNS_KEPT_BY_COMPACTION };
      const waiting = { timeoutMs: COMPACTION_TIMEOUT_MS, signal: params.abortSignal };
      const done = await this.#daemon.call("session.compact", { session, settings }, waiting);
      if (!done.compacted) {
        return { ok: true, compacted: false, reason: "Nothing to compact" };
      }
      const result = { summary: done.summary, tokensBefore: done.tokens_before, tokensAfter: done.tokens_after };
      return { ok: true, compacted: true, result };
    } catch (error) {
      this.#store.report("compact", error);
      return undefined;
    }
  }

  async #sessionOf(conversation: Conversation): Promise<string | null> {
    return isIncognito(conversation) ? null : this.#store.sessionOf(this.#locate(conversation));
  }
}

/** OpenClaw may keep the tools behind its tool search, where the model would not think to look. */
function additionFor(params: AssembleParams): string | undefined {
  return params.availableTools?.has("sessiond_search") ? ABOUT_TOOLS : undefined;
}

/** The budget, less what is added to the system prompt. */
function roomIn(params: AssembleParams): number {
  return Math.max(0, (params.tokenBudget ?? DEFAULT_BUDGET) - textTokens(additionFor(params) ?? ""));
}

/** Only the call that begins a try says how much is reserved for the reply. */
function isWithinTurn(params: AssembleParams): boolean {
  return params.runtimeSettings?.limits.maxOutputTokens === null;
}

/** The size of the turn's own messages, which OpenClaw has taken off the model's window. */
function pendingTokensOf(params: AssembleParams): number {
  const window = params.runtimeSettings?.limits.promptTokenBudget;
  return window && params.tokenBudget ? window - params.tokenBudget : 0;
}

/**
 * A share of the room, rounded down to its four leading bits. The room differs with each prompt's size, and a budget
 * that followed it would move the front of the context, and so spoil the provider's cache.
 */
function askedBudget(room: number, share = 1): number {
  const tokens = Math.min(Math.max(room * share, 2 * SMALLEST_BUDGET), LARGEST_BUDGET);
  const step = 2 ** (Math.floor(Math.log2(tokens)) - 3);
  return Math.floor(tokens / step) * step;
}
