// Serves the TypeScript SDK's objects on a loopback port, which it prints, so that the scenarios
// can be written once. bridge.py is the other end.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import * as sdk from "space-sdk";
import * as local from "space-sdk/node";

const objects = [{ ...sdk, ...local, Client: (options) => new sdk.Client(options) }];
const iterators = new Map();

// Python's protocols, in terms of JavaScript's.
const PROTOCOLS = {
  dispose: (target) => target[Symbol.asyncDispose](),
  next(target) {
    if (!iterators.has(target)) iterators.set(target, target[Symbol.asyncIterator]());
    return iterators.get(target).next();
  },
};

function mapValues(value, convert) {
  if (Array.isArray(value)) return value.map(convert);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, convert(each)]));
}

function encode(value) {
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("base64") };
  if (Object(value) !== value) return value ?? null;
  const isData = Array.isArray(value) || value.constructor === Object;
  return isData ? mapValues(value, encode) : { $object: objects.push(value) - 1 };
}

function decode(value) {
  if (Object(value) !== value) return value;
  if ("$bytes" in value) return Buffer.from(value.$bytes, "base64");
  return "$object" in value ? objects[value.$object] : mapValues(value, decode);
}

async function perform({ target, name, given }) {
  if (given) return name in PROTOCOLS ? PROTOCOLS[name](target) : target[name](...given);
  const member = target[name];
  return typeof member === "function" && member !== sdk.Sandbox ? { $method: true } : member;
}

const server = createServer(async (request, response) => {
  const answer = await perform(decode(await json(request))).then(
    (value) => ({ value: encode(value) }),
    (error) => ({ error: { ...encode({ ...error }), message: error.message, stack: error.stack } }),
  );
  response.end(JSON.stringify(answer));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
