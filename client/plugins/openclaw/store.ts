/** Having the daemon store OpenClaw's conversations, now or when it is back. */

import { SessiondError } from "../../typescript/client.ts";
import type { Daemon } from "./daemon.ts";
import type { Logger } from "./host.ts";
import type { MissedTurns } from "./missed.ts";
import type { Place } from "./places.ts";

/** The daemon as a store of conversations, with a list of what it has missed. */
export class Store {
  readonly #daemon: Daemon;
  readonly #missed: MissedTurns;
  readonly #logger: Logger;
  /** The conversations of which the log has said that they are not stored. */
  readonly #unkept = new Set<string>();
  #catchingUp: Promise<void> | undefined;

  constructor(daemon: Daemon, missed: MissedTurns, logger: Logger) {
    this.#daemon = daemon;
    this.#missed = missed;
    this.#logger = logger;
  }

  /** Bring a conversation up to date, and give its session. That is null if it is empty, or was deleted. */
  async sessionOf(place: Place): Promise<string | null> {
    const { session } = await this.#daemon.call("plugin.sync", { agent: "openclaw", ...place });
    return session;
  }

  /** Store a turn, or note that it is owed. False if this one was stored or noted before. It never rejects. */
  async storeTurn(place: Place, key: string, details: { isFinished: boolean; budget?: number }): Promise<boolean> {
    const turn = details.isFinished ? { turn: key, budget: details.budget } : {};
    try {
      const synced = await this.#daemon.call("plugin.sync", { agent: "openclaw", ...place, ...turn });
      if (synced.session === null && details.isFinished && !this.#unkept.has(place.conversation)) {
        this.#unkept.add(place.conversation);
        this.#logger.warn(`sessiond keeps no ${place.conversation}: it was deleted, or is not in ${place.database}`);
      }
      return !synced.is_duplicate;
    } catch (error) {
      this.report("store a turn", error);
    }
    return this.#missed.add(key, place).catch((error: unknown) => {
      // The conversation's next turn still brings this one along.
      this.report("note a turn for later", error);
      return true;
    });
  }

  /** Store what was missed. It never rejects. */
  catchUp(): Promise<void> {
    const deliver = (place: Place) =>
      this.sessionOf(place).then(
        () => true,
        (error: unknown) => {
          // A refusal is about this conversation, and holds up no other. No answer at all ends the round.
          if (error instanceof SessiondError && error.code !== undefined) {
            return false;
          }
          throw error;
        },
      );
    this.#catchingUp ??= this.#missed
      .drain(deliver)
      .catch((error: unknown) => {
        this.report("catch up", error);
      })
      .finally(() => (this.#catchingUp = undefined));
    return this.#catchingUp;
  }

  /** Log a failure. That the daemon is away has been said once already. */
  report(doing: string, error: unknown): void {
    if (!(error instanceof SessiondError && error.kind === "unavailable")) {
      this.#logger.warn(`sessiond could not ${doing}: ${String(error)}`);
    }
  }
}
