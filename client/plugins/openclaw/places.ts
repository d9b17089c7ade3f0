/** Where OpenClaw keeps a conversation. */

import { join } from "node:path";

import type { Conversation } from "./host.ts";

/** A conversation's id, and the database that has its messages. */
export interface Place {
  database: string;
  conversation: string;
}

/** Gives a conversation's usual place. OpenClaw tells the real one only when a turn has ended. */
export type Locate = (conversation: Conversation) => Place;

const AGENT_IN_KEY = /^agent:([\w-]+):/;

/** The `agentDir` setting moves an agent's other files, but not its database. So it is only for a key such as "global". */
export function locator(stateDir: () => string, agentDir: string | undefined): Locate {
  return ({ sessionId, sessionKey }) => {
    const agent = AGENT_IN_KEY.exec(sessionKey ?? "")?.[1];
    const usual = join(stateDir(), "agents", agent ?? "main", "agent");
    const folder = agent === undefined ? (agentDir ?? usual) : usual;
    return { database: join(folder, "openclaw-agent.sqlite"), conversation: sessionId };
  };
}
