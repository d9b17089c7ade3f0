/** The conversations that the daemon has yet to take in. */

import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

import type { Place } from "./places.ts";

/**
 * A folder with a small file for each turn that was missed, so that it outlasts a restart of OpenClaw.
 *
 * A file only names a conversation. The messages wait in OpenClaw's own database, in their order.
 */
export class MissedTurns {
  readonly #folder: () => string;

  constructor(folder: () => string) {
    this.#folder = folder;
  }

  /** False if it has this turn already. */
  async add(turn: string, place: Place): Promise<boolean> {
    await mkdir(this.#folder(), { recursive: true, mode: 0o700 });
    const path = join(this.#folder(), createHash("sha256").update(turn).digest("hex"));
    if (await placeIn(path)) {
      return false;
    }
    await writeFile(path, JSON.stringify(place), { mode: 0o600, flush: true });
    return true;
  }

  /** Hand over each conversation once. One whose `deliver` resolves to false stays. */
  async drain(deliver: (place: Place) => Promise<boolean>): Promise<void> {
    const delivered = new Map<string, boolean>();
    // A turn that is added from here on is not in the list, so no earlier delivery can pass for its own.
    for (const file of await readdir(this.#folder()).catch(() => [])) {
      const path = join(this.#folder(), file);
      const place = await placeIn(path);
      if (place === undefined) {
        continue;
      }
      // Two agents may use one id, and the database of a failed turn is only a guess.
      const name = `${place.database}#${place.conversation}`;
      if (!delivered.has(name)) {
        delivered.set(name, await deliver(place));
      }
      if (delivered.get(name)) {
        await rm(path, { force: true });
      }
    }
  }
}

/** Undefined if the file is gone, or not yet written. */
async function placeIn(path: string): Promise<Place | undefined> {
  try {
    return JSON.parse(await readFile(path, "utf8")) as Place;
  } catch {
    return undefined;
  }
}
