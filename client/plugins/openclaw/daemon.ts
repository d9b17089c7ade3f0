/** The plugin's way to the daemon. */

import { execFile } from "node:child_process";

import { type CallOptions, Client, NoDaemon, SessiondError, Timeout } from "../../typescript/client.ts";
import type { Methods } from "../../typescript/methods.ts";
import type { Config, Logger } from "./host.ts";

export interface Timing {
  /** How long a turn waits for one answer. */
  timeoutMs: number;
  /** How long a daemon that gave no answer is left alone, and how often one is started. */
  pauseMs: number;
}

const UNKNOWN_METHOD = -32601;

export const TIMING: Timing = { timeoutMs: 5000, pauseMs: 30_000 };

/** A client that starts the daemon if none runs, and that waits for a hung one once, not at every call. */
export class Daemon {
  readonly #client: Client;
  readonly #command: string[];
  readonly #environment: NodeJS.ProcessEnv;
  readonly #logger: Logger;
  readonly #timing: Timing;
  #hungAt = -Infinity;
  #startedAt = -Infinity;
  #isAway = false;

  constructor(config: Config, logger: Logger, timing: Timing) {
    this.#environment = { ...process.env, ...config.environment };
    this.#client = new Client({ environment: this.#environment, timeoutMs: timing.timeoutMs });
    this.#command = config.command ?? ["sessions"];
    this.#logger = logger;
    this.#timing = timing;
  }

  async call<Name extends keyof Methods>(
    method: Name,
    params: Methods[Name]["params"],
    options?: CallOptions,
  ): Promise<Methods[Name]["result"]> {
    if (this.#isRecent(this.#hungAt)) {
      throw new SessiondError("unavailable", "the daemon did not answer a moment ago");
    }
    const send = () => this.#client.call(method, params, options);
    try {
      const result = await send().catch(async (error: unknown) => {
        await this.#startOrRethrow(error);
        return send();
      });
      this.#noteAnswer();
      return result;
    } catch (error) {
      this.#noteFailure(error);
      throw error;
    }
  }

  /** Any command of `sessions` starts a daemon, unless `autostart` is off, and replaces one that is too old. */
  async #startOrRethrow(error: unknown): Promise<void> {
    const isWanted = error instanceof NoDaemon || (error instanceof SessiondError && error.code === UNKNOWN_METHOD);
    if (!isWanted || this.#isRecent(this.#startedAt)) {
      throw error;
    }
    this.#startedAt = performance.now();
    const [program = "", ...options] = this.#command;
    const limits = { env: this.#environment, timeout: this.#timing.timeoutMs };
    await new Promise((resolve) => execFile(program, [...options, "list", "--limit=1"], limits, resolve));
  }

  #isRecent(time: number): boolean {
    return performance.now() - time < this.#timing.pauseMs;
  }

  #noteAnswer(): void {
    if (this.#isAway) {
      this.#logger.info("sessiond is back");
    }
    this.#isAway = false;
  }

  #noteFailure(error: unknown): void {
    if (!(error instanceof SessiondError) || error.kind !== "unavailable") {
      return;
    }
    if (error instanceof Timeout) {
      this.#hungAt = performance.now();
    }
    if (!this.#isAway) {
      this.#logger.warn(`going on without sessiond, which will catch up later: ${error.message}`);
    }
    this.#isAway = true;
  }
}
