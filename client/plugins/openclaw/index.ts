/** The OpenClaw plugin: sessiond as its context engine. See docs/openclaw.md. */

import { join } from "node:path";

import { Daemon, TIMING } from "./daemon.ts";
import { Engine } from "./engine.ts";
import type { PluginApi } from "./host.ts";
import { MissedTurns } from "./missed.ts";
import { locator } from "./places.ts";
import { Store } from "./store.ts";
import { TOOL_NAMES, toolsFor } from "./tools.ts";

export default function register(api: PluginApi, timing = TIMING): void {
  const config = api.pluginConfig ?? {};
  const daemon = new Daemon(config, api.logger, timing);
  // OpenClaw also loads plugins only to list them, and then has no runtime to ask.
  const stateDir = () => api.runtime.state.resolveStateDir();
  const missed = new MissedTurns(() => join(stateDir(), "sessiond", "missed"));
  const store = new Store(daemon, missed, api.logger);

  api.registerContextEngine("sessiond", ({ agentDir }) => new Engine(daemon, store, locator(stateDir, agentDir)));
  api.registerTool((context) => toolsFor(context, config, daemon, store, locator(stateDir, context.agentDir)), {
    names: TOOL_NAMES,
  });

  let timer: NodeJS.Timeout | undefined;
  api.registerService({
    id: "sessiond-catch-up",
    start() {
      timer = setInterval(() => void store.catchUp(), timing.pauseMs).unref();
    },
    stop() {
      clearInterval(timer);
    },
  });
}
