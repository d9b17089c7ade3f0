/** A client for the daemon's socket. It needs only Node's own modules. */

import { once } from "node:events";
import { open } from "node:fs/promises";
import { createConnection, type Socket } from "node:net";
import { basename, dirname } from "node:path";

import { type Environment, socketPaths } from "./locations.ts";
import type { Methods } from "./methods.ts";

export type ErrorKind = "invalid" | "not_found" | "conflict" | "too_large" | "unavailable";

/** A request that was refused, or that got no answer. */
export class SessiondError extends Error {
  override readonly name: string = "SessiondError";
  readonly kind: ErrorKind;
  /** The JSON-RPC code, if the daemon has answered. */
  readonly code: number | undefined;

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions & { code?: number }) {
    super(message, options);
    this.kind = kind;
    this.code = options?.code;
  }
}

/** The daemon took too long. It may still carry the request out. */
export class Timeout extends SessiondError {
  override readonly name = "Timeout";

  constructor(method: string, timeoutMs: number) {
    super("unavailable", `${method} got no answer in ${timeoutMs} ms`);
  }
}

/** No daemon is listening, so nothing was sent. */
export class NoDaemon extends SessiondError {
  override readonly name = "NoDaemon";

  constructor(paths: string[], options?: ErrorOptions) {
    super("unavailable", `no daemon listens at ${paths.join(" or ")}; start one with \`sessiond\``, options);
  }
}

export interface CallOptions {
  /** How long to wait for the answer. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface ClientOptions {
  /** The variables that say where the daemon is. The default is this process's. */
  environment?: Environment;
  /** For the calls that give none. */
  timeoutMs?: number;
}

interface Reply {
  method?: string;
  result?: unknown;
  error?: { code: number; message: string; data?: { kind?: ErrorKind } };
}

const DEFAULT_TIMEOUT_MS = 60_000;
// The shortest `sun_path` is macOS's, 104 bytes with the closing NUL.
const ADDRESS_BYTES = 103;

/** Each call has a connection of its own, so calls run in parallel and outlast a restart of the daemon. */
export class Client {
  readonly #paths: string[];
  readonly #timeoutMs: number;

  constructor(options: ClientOptions = {}) {
    this.#paths = socketPaths(options.environment ?? process.env);
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  /** Call a method. It rejects with a `SessiondError`, or with the signal's reason. */
  async call<Name extends keyof Methods>(
    method: Name,
    params: Methods[Name]["params"],
    options: CallOptions = {},
  ): Promise<Methods[Name]["result"]> {
    const request = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const reply = await this.#exchange(method, request, options);
    if (reply.error) {
      const { code, message, data } = reply.error;
      throw new SessiondError(data?.kind ?? "unavailable", message, { code });
    }
    return reply.result as Methods[Name]["result"];
  }

  async #exchange(method: string, request: string, options: CallOptions): Promise<Reply> {
    options.signal?.throwIfAborted();
    const socket = await this.#connect();
    const timeoutMs = options.timeoutMs ?? this.#timeoutMs;
    const giveUp = () => socket.destroy(new Timeout(method, timeoutMs));
    const timer = setTimeout(giveUp, timeoutMs);
    options.signal?.addEventListener("abort", giveUp);
    try {
      options.signal?.throwIfAborted();
      socket.write(`${request}\n`);
      return await replyFrom(socket);
    } catch (cause) {
      options.signal?.throwIfAborted();
      if (cause instanceof Timeout) {
        throw cause;
      }
      throw new SessiondError("unavailable", `${method} got no answer: ${(cause as Error).message}`, { cause });
    } finally {
      clearTimeout(timer);
      options.signal?.removeEventListener("abort", giveUp);
      socket.destroy();
    }
  }

  async #connect(): Promise<Socket> {
    let cause: unknown;
    for (const path of this.#paths) {
      try {
        return await connectTo(path);
      } catch (error) {
        cause = error;
      }
    }
    throw new NoDaemon(this.#paths, { cause });
  }
}

async function connectTo(path: string): Promise<Socket> {
  const isTooLong = Buffer.byteLength(path) > ADDRESS_BYTES && process.platform === "linux";
  const folder = isTooLong ? await open(dirname(path)) : undefined;
  try {
    const socket = createConnection(folder ? `/proc/self/fd/${folder.fd}/${basename(path)}` : path);
    await once(socket, "connect");
    // An error with no listener would end the process. Reading from the socket raises it again.
    return socket.on("error", () => undefined);
  } finally {
    await folder?.close();
  }
}

/** The first line that is no notification. `readline` would also end a line at U+2028, which JSON leaves as it is. */
async function replyFrom(socket: Socket): Promise<Reply> {
  let unfinished = "";
  for await (const chunk of socket.setEncoding("utf8") as AsyncIterable<string>) {
    const pieces = chunk.split("\n");
    const rest = pieces.pop() ?? "";
    for (const piece of pieces) {
      const reply = JSON.parse(unfinished + piece) as Reply;
      unfinished = "";
      if (reply.method === undefined) {
        return reply;
      }
    }
    unfinished += rest;
  }
  throw new Error("the daemon closed the connection");
}
