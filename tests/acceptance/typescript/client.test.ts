import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { Client, NoDaemon } from "../../../client/typescript/client.ts";

const client = new Client();

test("text comes back as it was sent, however the reply is cut into chunks", async () => {
  const content = "naïve 日本語 😀 \u2028 \r\n \0 ".repeat(50_000);
  await client.call("session.append", { session: "text", messages: [{ role: "user", content }] });
  const { messages } = await client.call("session.read", { session: "text" });
  assert.ok(messages[0]?.content === content);
});

test("calls in parallel each get their own answer", async () => {
  const keys = ["a", "b", "c", "d"];
  const messages = [{ role: "user", content: "hello" }];
  await Promise.all(keys.map((session) => client.call("session.append", { session, messages })));
  const entries = await Promise.all(keys.map((session) => client.call("session.get", { session })));
  const found = entries.map((entry) => entry.key);
  assert.deepEqual(found, keys);
});

test("notifications before the answer are passed over", async () => {
  const path = join(homedir(), "chat.jsonl");
  writeFileSync(path, '{"role": "user", "content": "imported"}\n');
  await client.call("session.import", { path, progress: true });
  assert.equal((await client.call("search", { query: "imported" })).hits.length, 1);
});

test("a refusal has the daemon's kind and message, and tsc refuses what the daemon would", async () => {
  await assert.rejects(client.call("session.get", { session: "none" }), { kind: "not_found", message: /none/ });
  // @ts-expect-error: there is no such format
  await assert.rejects(client.call("context.build", { session: "a", format: "xml" }), { kind: "invalid" });
  // @ts-expect-error: `session` is required
  await assert.rejects(client.call("session.get", {}), { kind: "invalid" });
});

test("with no daemon, the error says where it looked", async () => {
  const call = new Client({ environment: { SESSIOND_HOME: join(homedir(), "nowhere") } }).call("daemon.status", {});
  await assert.rejects(call, (error) => error instanceof NoDaemon && error.message.includes("nowhere/sessiond.sock"));
});

test("a socket is found however deep it lies", { skip: process.platform !== "linux" }, async () => {
  const deep = join(homedir(), "deep".repeat(40));
  mkdirSync(deep);
  symlinkSync(join(homedir(), "store"), join(deep, "store"));
  const far = new Client({ environment: { SESSIOND_HOME: join(deep, "store") } });
  assert.equal((await far.call("session.get", { session: "a" })).key, "a");
});

test("a hung daemon is given up at the timeout or the signal", async () => {
  const { pid } = await client.call("daemon.status", {});
  process.kill(pid, "SIGSTOP");
  try {
    await assert.rejects(client.call("daemon.status", {}, { timeoutMs: 50 }), { name: "Timeout" });
    const stop = new AbortController();
    setTimeout(() => {
      stop.abort(new Error("enough"));
    }, 50);
    await assert.rejects(client.call("daemon.status", {}, { signal: stop.signal }), { message: "enough" });
  } finally {
    process.kill(pid, "SIGCONT");
  }
});
