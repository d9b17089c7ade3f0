/** The parts of OpenClaw's plugin interface that this plugin uses, as of OpenClaw 2026.9. */

/** A block of a message. It has more fields, such as signatures, which are passed on untouched. */
export interface Part {
  type: string;
  text?: string;
  thinking?: string;
  id?: string;
  name?: string;
  arguments?: unknown;
}

/** A message in pi's shape. A role other than `user`, `assistant` and `toolResult` may have no `content`. */
export interface Message {
  role: string;
  content?: string | Part[];
  timestamp?: number;
  toolCallId?: string;
  /** Of a `compactionSummary`, with which OpenClaw has itself replaced earlier messages. */
  summary?: string;
}

export interface Conversation {
  sessionId: string;
  sessionKey?: string;
}

export interface AssembleParams extends Conversation {
  messages: Message[];
  tokenBudget?: number;
  availableTools?: Set<string>;
  runtimeSettings?: { limits: { promptTokenBudget: number | null; maxOutputTokens: number | null } };
}

export interface Assembled {
  messages: Message[];
  estimatedTokens: number;
  systemPromptAddition?: string;
}

export interface CommitParams extends Conversation {
  advancementKey: string;
  admission: { storePath: string };
}

export interface CompactParams extends Conversation {
  tokenBudget?: number;
  /** What the user typed after `/compact`. */
  customInstructions?: string;
  abortSignal?: AbortSignal;
}

export interface CompactResult {
  ok: boolean;
  compacted: boolean;
  reason?: string;
  result?: { summary?: string; tokensBefore: number; tokensAfter?: number };
}

/** What OpenClaw vouches for about the run that a tool is offered to. None of it comes from the model. */
export interface ToolContext extends Partial<Conversation> {
  agentDir?: string;
  senderIsOwner?: boolean;
  sandboxed?: boolean;
}

export interface Tool {
  name: string;
  label: string;
  description: string;
  /** A JSON Schema, to which OpenClaw holds the arguments. */
  parameters: object;
  execute(callId: string, input: never): Promise<{ content: Part[]; details: object }>;
}

export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

/** As openclaw.plugin.json describes it. */
export interface Config {
  command?: string[];
  environment?: Record<string, string>;
  ownerSearchesAll?: boolean;
}

export interface PluginApi {
  pluginConfig?: Config;
  logger: Logger;
  runtime: { state: { resolveStateDir(): string } };
  registerContextEngine(id: string, factory: (context: { agentDir?: string }) => object): void;
  registerTool(factory: (context: ToolContext) => Tool[] | null, options: { names: string[] }): void;
  registerService(service: { id: string; start(): void; stop(): void }): void;
}

const SDK = "openclaw/plugin-sdk/core";

/** Have OpenClaw compact with its own model, as it would without this plugin. It never rejects. */
export async function compactWithOpenClaw(params: CompactParams): Promise<CompactResult> {
  try {
    params.abortSignal?.throwIfAborted();
    const sdk = (await import(SDK)) as { delegateCompactionToRuntime(params: CompactParams): Promise<CompactResult> };
    return await sdk.delegateCompactionToRuntime(params);
  } catch (error) {
    return { ok: false, compacted: false, reason: `neither sessiond nor OpenClaw could compact: ${String(error)}` };
  }
}

/** An incognito conversation must not reach the disk. */
export function isIncognito(conversation: Partial<Conversation>): boolean {
  return /:incognito-[^:]+$/i.test(conversation.sessionKey ?? "");
}
