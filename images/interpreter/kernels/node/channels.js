// Jupyter's channels. They have a thread of their own, so that output flows and interrupts arrive
// while a cell keeps the main thread busy.
"use strict";
const { createHmac, timingSafeEqual } = require("node:crypto");
const { Session } = require("node:inspector");
const { parentPort, workerData } = require("node:worker_threads");
const zmtp = require("./zmtp.js");

const DELIMITER = Buffer.from("<IDS|MSG>");
// How long the main thread has to notice SIGINT, before the code that it runs is terminated.
const INTERRUPT_GRACE_MS = 200;

const { connection, language, unsent } = workerData;
const inspector = new Session();
inspector.connectToMainThread();
let subscriber = null;
let sequence = 0;
let count = 0;
// Requests that the main thread has not finished. The first is running.
const cells = [];

function sign(parts) {
  const hmac = createHmac("sha256", connection.key);
  for (const part of parts) hmac.update(part);
  return Buffer.from(hmac.digest("hex"));
}

function send(peer, request, type, content, onSent) {
  const header = {
    msg_id: `${process.pid}-${++sequence}`,
    msg_type: type,
    session: request.header.session,
    username: "kernel",
    date: new Date().toISOString(),
    version: "5.3",
  };
  const parts = [header, request.header, {}, content].map((p) => Buffer.from(JSON.stringify(p)));
  zmtp.send(peer, [DELIMITER, sign(parts), ...parts], onSent);
}

function publish(request, type, content, onSent = () => {}) {
  if (subscriber && request) send(subscriber, request, type, content, onSent);
  else onSent();
}

function reply(request, content) {
  send(request.peer, request, request.header.msg_type.replace("_request", "_reply"), content);
  publish(request, "status", { execution_state: "idle" });
}

function startCell() {
  const { code, silent } = cells[0].content;
  if (!silent) count++;
  publish(cells[0], "status", { execution_state: "busy" });
  parentPort.postMessage({ code, silent, count });
}

function interrupt() {
  const [cell] = cells;
  if (!cell) return;
  process.kill(-process.pid, "SIGINT");
  setTimeout(() => {
    if (cells[0] === cell) inspector.post("Runtime.terminateExecution");
  }, INTERRUPT_GRACE_MS);
}

function onRequest(peer, frames) {
  const [signature, ...parts] = frames.slice(frames.findIndex((f) => f.equals(DELIMITER)) + 1);
  if (!timingSafeEqual(signature, sign(parts.slice(0, 4)))) return;
  const request = { peer, header: JSON.parse(parts[0]), content: JSON.parse(parts[3]) };
  switch (request.header.msg_type) {
    case "execute_request":
      if (cells.push(request) === 1) startCell();
      break;
    case "interrupt_request":
      interrupt();
      reply(request, { status: "ok" });
      break;
    case "kernel_info_request":
      reply(request, { status: "ok", protocol_version: "5.3", language_info: { name: language } });
      break;
  }
}

parentPort.on("message", ({ type, content }) => {
  const onSent = () => {
    Atomics.sub(unsent, 0, 1);
    Atomics.notify(unsent, 0);
  };
  if (type !== "execute_reply") return publish(cells[0], type, content, onSent);
  onSent();
  reply(cells.shift(), { ...content, execution_count: count });
  if (cells.length > 0) startCell();
});

const { ip } = connection;
zmtp.listen(ip, connection.shell_port, "ROUTER", onRequest);
zmtp.listen(ip, connection.control_port, "ROUTER", onRequest);
// Only the first subscriber, which is the service, receives output.
zmtp.listen(ip, connection.iopub_port, "PUB", (peer) => (subscriber ??= peer));
