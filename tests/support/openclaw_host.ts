/** Stands in for OpenClaw: it loads the plugin, and calls it as each line of its input says. */

import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import type { Config, Tool, ToolContext } from "../../client/plugins/openclaw/host.ts";
import register from "../../client/plugins/openclaw/index.ts";

type Engine = Record<string, (params: unknown) => Promise<unknown>>;

interface Request {
  method: string;
  params: unknown;
  /** With it, `method` is a tool. */
  context?: ToolContext;
}

const state = join(homedir(), ".openclaw");
const agentDir = join(state, "agents/main/agent");
const logged: string[] = [];
let makeEngine: (context: { agentDir: string }) => object;
let makeTools: (context: ToolContext) => Tool[] | null;
let engine: Engine | undefined;

const { config, timeoutMs, pauseMs } = JSON.parse(process.argv[2] ?? "") as {
  config: Config;
  timeoutMs: number;
  pauseMs: number;
};
register(
  {
    pluginConfig: config,
    logger: { info: (message) => logged.push(message), warn: (message) => logged.push(message) },
    runtime: { state: { resolveStateDir: () => state } },
    registerContextEngine: (_id, factory) => (makeEngine = factory),
    registerTool: (factory) => (makeTools = factory),
    registerService: (service) => {
      service.start();
    },
  },
  { timeoutMs, pauseMs },
);

async function callTool(name: string, input: unknown, context: ToolContext): Promise<string | undefined> {
  const tool = makeTools({ agentDir, ...context })?.find((one) => one.name === name);
  try {
    return tool ? (await tool.execute("call", input as never)).content[0]?.text : "There is no such tool.";
  } catch (error) {
    return `Failed: ${(error as Error).message}`;
  }
}

/** An engine that throws ends the process, and so fails the test. */
async function callEngine(method: string, params: unknown): Promise<unknown> {
  engine ??= makeEngine({ agentDir }) as Engine;
  const result = await engine[method]?.(params);
  if (method === "dispose") {
    engine = undefined;
  }
  return result;
}

for await (const line of createInterface({ input: process.stdin })) {
  const { method, params, context } = JSON.parse(line) as Request;
  const result = await (context ? callTool(method, params, context) : callEngine(method, params));
  console.log(JSON.stringify({ result: result ?? null, logged }));
}
