// Functions that the service calls inside the Node kernel between cells.
"use strict";
const { randomFillSync, randomUUID } = require("node:crypto");
const reseedOpenSsl = require("./reseed.node");

// V8's Math.random cannot be reseeded, so copies of a snapshot would repeat each other. This
// replacement draws from a pool of random numbers, which a reseed discards.
const pool = new Uint32Array(4096);
let used = pool.length;
Math.random = function random() {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return ((pool[used++] >>> 5) * 2 ** 26 + (pool[used++] >>> 6)) / 2 ** 53;
};

// Node caches the random bytes for this many UUIDs, and has no call that discards the cache.
const UUID_BATCH = 128;

let overridden = [];

function assign(changes) {
  for (const [name, value] of changes) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

globalThis[Symbol.for("space.housekeeping")] = {
  assign,
  override(variables) {
    overridden = variables.map(([name]) => [name, process.env[name] ?? null]);
    assign(variables);
  },
  restore() {
    assign(overridden.splice(0));
  },
  reseed() {
    reseedOpenSsl();
    for (let i = 0; i < UUID_BATCH; i++) randomUUID();
    used = pool.length;
  },
};
