// A Jupyter kernel for JavaScript and TypeScript: node main.js LANGUAGE CONNECTION_FILE
//
// Cells run as they do in a browser's console, where `await` works at the top level and a name can
// be declared again.
"use strict";
const fs = require("node:fs");
const { Session } = require("node:inspector");
const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const util = require("node:util");
const vm = require("node:vm");
const { Worker } = require("node:worker_threads");
const compile = require("./compile.js");
require("./housekeeping.js");

// A cell that prints faster than the service reads is blocked once this many messages are queued.
const MAX_UNSENT = 256;
const GLOBAL_MODULES = "/usr/local/lib/node_modules";

const [language, connectionFile] = process.argv.splice(2);
const connection = JSON.parse(fs.readFileSync(connectionFile));
const unsent = new Int32Array(new SharedArrayBuffer(4));
const channels = new Worker(path.join(__dirname, "channels.js"), {
  workerData: { connection, language, unsent },
});
channels.on("error", (error) => {
  fs.writeSync(2, util.inspect(error));
  process.exit(1);
});
const inspector = new Session();
inspector.connect();
let running = null;

function send(type, content) {
  for (let n; (n = Atomics.load(unsent, 0)) >= MAX_UNSENT; ) Atomics.wait(unsent, 0, n);
  Atomics.add(unsent, 0, 1);
  channels.postMessage({ type, content });
}

function capture(name) {
  const decoder = new util.TextDecoder();
  process[name].write = (chunk, ...rest) => {
    const text = typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true });
    send("stream", { name, text });
    if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
    return true;
  };
}

function provideModules() {
  const filename = path.join(process.cwd(), "cell.js");
  const local = createRequire(filename);
  const global = createRequire(path.join(GLOBAL_MODULES, "cell.js"));
  const locate = (name) => {
    try {
      return local.resolve(name);
    } catch (error) {
      if (name.startsWith(".") || error.code !== "MODULE_NOT_FOUND") throw error;
      return global.resolve(name);
    }
  };
  globalThis.require = Object.assign((name) => local(locate(name)), local, { resolve: locate });

  // Suppress Node's warning that this loader is experimental, which the first cell with an import
  // would otherwise show.
  const emitWarning = process.emitWarning;
  process.emitWarning = (warning, ...rest) => {
    if (!String(warning).includes("USE_MAIN_CONTEXT")) emitWarning(warning, ...rest);
  };
  const load = vm.runInThisContext("(name, options) => import(name, options)", {
    filename,
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  });
  globalThis[Symbol.for("space.import")] = (name, options) =>
    load(name, options).catch((error) => {
      if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
      return load(pathToFileURL(locate(name)).href, options);
    });
}

// Turns the inspector's description of a value into the value itself. The inspector passes a real
// object only to a function that it calls, so we have it store the object in a global.
function materialize({ objectId, value, unserializableValue }) {
  if (!objectId) return unserializableValue ? vm.runInThisContext(unserializableValue) : value;
  const slot = Symbol.for("space.value");
  inspector.post("Runtime.callFunctionOn", {
    objectId,
    functionDeclaration: `function (value) { globalThis[Symbol.for("space.value")] = value; }`,
    arguments: [{ objectId }],
  });
  const object = globalThis[slot];
  delete globalThis[slot];
  inspector.post("Runtime.releaseObject", { objectId });
  return object;
}

// Resolves to [value]. Without the array, a value that is itself a promise would be awaited.
function evaluate(expression) {
  return new Promise((resolve, reject) => {
    const request = { expression, replMode: true, awaitPromise: true };
    inspector.post("Runtime.evaluate", request, (error, answer) => {
      if (error) reject(interruption());
      else if (answer.exceptionDetails) reject(materialize(answer.result));
      else resolve([materialize(answer.result)]);
    });
  });
}

function bundle(value) {
  const whole = { maxArrayLength: null, maxStringLength: null };
  const data = { "text/plain": typeof value === "string" ? `'${value}'` : util.inspect(value, whole) };
  if (Array.isArray(value) || value?.constructor === Object) {
    try {
      data["application/json"] = JSON.parse(JSON.stringify(value));
    } catch {
      // The value has a cycle or a BigInt, so it is sent as text only.
    }
  }
  return data;
}

function interruption() {
  return Object.assign(new Error("The cell was interrupted"), { name: "Interrupted" });
}

function describeError(error) {
  if (!util.types.isNativeError(error) && !(error instanceof Error)) {
    return { ename: "Error", evalue: util.format(error), traceback: [] };
  }
  const own = (line) => line.includes(__dirname) || /^ +at .*\bnode:inspector:/.test(line);
  const lines = String(error.stack).split("\n");
  const end = lines.findIndex(own);
  const traceback = end < 0 ? lines : lines.slice(0, end);
  return { ename: String(error.name), evalue: String(error.message), traceback };
}

// Reports the end of a cell, once only: an interrupted cell may still complete later.
function finish(cell, type, content) {
  if (!cell || running !== cell) return;
  running = null;
  if (type) send(type, content);
  send("execute_reply", type === "error" ? { status: "error", ...content } : { status: "ok" });
}

async function run(cell) {
  running = cell;
  try {
    // Silent cells are the service's own code, which is plain JavaScript and needs no compiling.
    const [pending] = await evaluate(cell.silent ? cell.code : compile(cell.code, language));
    // If the cell's value is a promise, as from a call of an async function, wait for its result.
    const value = util.types.isPromise(pending) ? await pending : pending;
    if (cell.silent || value === undefined) return finish(cell);
    const result = { data: bundle(value), metadata: {}, execution_count: cell.count };
    finish(cell, "execute_result", result);
  } catch (error) {
    finish(cell, "error", describeError(error));
  }
}

capture("stdout");
capture("stderr");
provideModules();
process.on("SIGINT", () => finish(running, "error", describeError(interruption())));
// An uncaught error in a callback must not end the process, which would lose the context's state.
process.on("uncaughtException", (error) => console.error("Uncaught", error));
channels.on("message", run);
