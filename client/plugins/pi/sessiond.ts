// sessiond's extension for pi. `sessions hooks install` writes this file, and `sessions hooks uninstall` deletes it.
//
// It asks sessiond's hook as Claude Code would. Where that gives no answer, pi goes on as it would without it.

import { execFile } from "node:child_process";

const HOOK_COMMAND: string[] = [];
const GIVE_UP_MILLISECONDS = 2000;
const REMINDER = "sessiond-reminder";
const RECAP = "sessiond-recap";
// The roles of the messages that sessiond stores as messages.
const STORED_ROLES = ["user", "assistant", "toolResult", "custom"];

// As much of pi's interface as is used here, so that the file needs no package.

interface Message {
  role: string;
  [field: string]: unknown;
}

interface Entry {
  id: string;
  type: string;
  message?: Message;
  customType?: string;
  data?: { text?: string };
  details?: { sessiond?: boolean };
}

interface Context {
  cwd: string;
  sessionManager: {
    getSessionId(): string;
    getSessionFile(): string | undefined;
    getBranch(): Entry[];
    getEntries(): Entry[];
  };
}

interface BeforeCompact {
  preparation: { firstKeptEntryId: string; tokensBefore: number };
  branchEntries: Entry[];
  customInstructions?: string;
}

type Handler<Event> = (event: Event, context: Context) => unknown;

interface Pi {
  on(name: "before_agent_start" | "session_compact", handler: Handler<unknown>): void;
  on(name: "session_before_compact", handler: Handler<BeforeCompact>): void;
  on(name: "context", handler: Handler<{ messages: Message[] }>): void;
  appendEntry(customType: string, data: unknown): void;
}

/** Run the hook on an event, and give its text. It never fails. */
function ask(context: Context, event: object): Promise<string | undefined> {
  return new Promise((resolve) => {
    try {
      const [program = "", ...words] = HOOK_COMMAND;
      const options = { timeout: GIVE_UP_MILLISECONDS, killSignal: "SIGKILL" } as const;
      const hook = execFile(program, words, options, (_error, output) => {
        resolve(textIn(output));
      });
      const session = context.sessionManager;
      const about = { session_id: session.getSessionId(), transcript_path: session.getSessionFile(), cwd: context.cwd };
      // A hook that is gone reads nothing, and that must not end pi.
      hook.stdin?.on("error", () => undefined);
      hook.stdin?.end(JSON.stringify({ ...about, ...event }));
    } catch {
      resolve(undefined);
    }
  });
}

function textIn(output: string): string | undefined {
  try {
    const answer = JSON.parse(output) as { hookSpecificOutput: { additionalContext: string } };
    return answer.hookSpecificOutput.additionalContext;
  } catch {
    return undefined;
  }
}

function isMessage(entry: Entry): boolean {
  return entry.type === "custom_message" || STORED_ROLES.includes(entry.message?.role ?? "");
}

/** The branch's latest compaction if pi's model wrote it, with the reminder that is stored after it, if any. */
function latestCompaction(context: Context): { reminder: string | undefined } | undefined {
  let reminder: string | undefined;
  for (const entry of [...context.sessionManager.getBranch()].reverse()) {
    if (entry.type === "compaction") {
      return entry.details?.sessiond ? undefined : { reminder };
    }
    if (entry.type === "custom" && entry.customType === REMINDER) {
      reminder = entry.data?.text;
    }
  }
  return undefined;
}

/** Whether the file ends with the branch that pi is on. After `/tree` it does not, until something is added. */
function isFileOnBranch(context: Context): boolean {
  const session = context.sessionManager;
  return session.getEntries().at(-1)?.id === session.getBranch().at(-1)?.id;
}

export default function sessiond(pi: Pi): void {
  /** Store the reminder for the latest compaction, if it has none. It is tried again with each prompt. */
  async function fetchReminder(context: Context): Promise<void> {
    const compaction = latestCompaction(context);
    if (!compaction || compaction.reminder || !isFileOnBranch(context)) {
      return;
    }
    const text = await ask(context, { hook_event_name: "SessionStart", source: "compact" });
    if (text) {
      pi.appendEntry(REMINDER, { text });
    }
  }

  pi.on("before_agent_start", async (_event, context) => {
    const isNew = !context.sessionManager.getBranch().some(isMessage);
    if (!isNew) {
      await fetchReminder(context);
      // No answer is awaited. It has sessiond start and read ahead, so that it is ready for a compaction.
      void ask(context, { hook_event_name: "SessionStart", source: "resume" });
      return undefined;
    }
    const recap = await ask(context, { hook_event_name: "SessionStart", source: "startup" });
    return recap ? { message: { customType: RECAP, content: recap, display: false } } : undefined;
  });

  pi.on("session_before_compact", async ({ preparation, branchEntries, customInstructions }, context) => {
    // Only a model can follow the instructions of `/compact INSTRUCTIONS`.
    if (customInstructions || !isFileOnBranch(context)) {
      return undefined;
    }
    const { firstKeptEntryId, tokensBefore } = preparation;
    const keptFrom = branchEntries.findIndex((entry) => entry.id === firstKeptEntryId);
    const firstKept = keptFrom < 0 ? undefined : branchEntries.slice(keptFrom).find(isMessage);
    const summary = await ask(context, { hook_event_name: "Summarize", first_kept: firstKept?.id });
    return summary
      ? { compaction: { summary, firstKeptEntryId, tokensBefore, details: { sessiond: true } } }
      : undefined;
  });

  pi.on("session_compact", (_event, context) => fetchReminder(context));

  // A message that was sent now could start a turn, or come too late for the next step of this one. So the reminder is
  // put beside the summary in each request.
  pi.on("context", ({ messages }, context) => {
    const summaryAt = messages.findIndex((message) => message.role === "compactionSummary");
    const content = summaryAt < 0 ? undefined : latestCompaction(context)?.reminder;
    if (!content) {
      return undefined;
    }
    const timestamp = messages[summaryAt]?.timestamp;
    const reminder = { role: "custom", customType: REMINDER, content, display: false, timestamp };
    return { messages: [...messages.slice(0, summaryAt + 1), reminder, ...messages.slice(summaryAt + 1)] };
  });
}
