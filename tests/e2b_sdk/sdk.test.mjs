// E2B's JavaScript SDKs, with the settings of the server that test_javascript.py has started.
import assert from "node:assert/strict";
import test from "node:test";
import { Sandbox as Interpreter } from "@e2b/code-interpreter";
import { Sandbox, Template, Volume } from "e2b";

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/);

async function create(t, kind, ...options) {
  const box = await kind.create(...options);
  t.after(() => box.kill());
  return box;
}

test("commands, input and terminals", async (t) => {
  const box = await create(t, Sandbox, { envs: { A: "é" } });
  assert.equal((await box.commands.run("echo $A")).stdout, "é\n");
  await assert.rejects(box.commands.run("exit 3"), { exitCode: 3 });
  await assert.rejects(box.commands.run("sleep 1000", { timeoutMs: 1000 }), { name: "TimeoutError" });
  const reader = await box.commands.run("cat", { background: true, stdin: true });
  await box.commands.sendStdin(reader.pid, "typed");
  await box.commands.closeStdin(reader.pid);
  assert.equal((await reader.wait()).stdout, "typed");
  let screen = "";
  const onData = (bytes) => (screen += Buffer.from(bytes));
  const terminal = await box.pty.create({ cols: 111, rows: 24, onData });
  await box.pty.sendInput(terminal.pid, Buffer.from("tput cols; exit\n"));
  await terminal.wait();
  assert.match(screen, /111/);
});

test("files, watches and signed links", async (t) => {
  const box = await create(t, Sandbox);
  await box.files.makeDir("folder");
  let report;
  const seen = new Promise((resolve) => (report = resolve));
  const watch = await box.files.watchDir("folder", report);
  await box.files.write([{ path: "folder/a b", data: "text" }, { path: "empty", data: "" }]);
  assert.equal((await seen).name, "a b");
  await watch.stop();
  assert.equal(await box.files.read("empty"), "");
  assert.equal(await (await fetch(await box.downloadUrl("folder/a b"))).text(), "text");
  await assert.rejects(box.files.read("absent"), { name: /NotFound/ });
});

test("pause, connect, fork and list", async (t) => {
  const metadata = { client: "java script" };
  const box = await create(t, Sandbox, { metadata });
  await box.files.write("state", "kept");
  await box.pause();
  assert.equal(await box.isRunning(), false);
  const listed = await Sandbox.list({ query: { metadata } }).nextItems();
  assert.deepEqual(listed.map((each) => each.state), ["paused"]);
  const [child] = await (await Sandbox.connect(box.sandboxId)).fork();
  t.after(() => child.kill());
  assert.equal(await child.files.read("state"), "kept");
});

test("templates and volumes", async (t) => {
  await Template.build(Template().fromTemplate("seed").runCmd("echo built > mark"), "from-js");
  const volume = await Volume.create("from-js");
  await volume.writeFile("/file", "stored");
  const box = await create(t, Sandbox, "from-js", { volumeMounts: { "/v": volume } });
  assert.equal((await box.commands.run("cat mark /v/file")).stdout, "built\nstored");
});

test("the interpreter", async (t) => {
  const box = await create(t, Interpreter);
  const context = await box.createCodeContext({ cwd: "/tmp" });
  assert.equal((await box.runCode("x = 6; x * 7", { context })).text, "42");
  await assert.rejects(box.runCode("import time; time.sleep(1000)", { context, timeoutMs: 1000 }));
  assert.equal((await box.runCode("x", { context })).text, "6");
});
