// The listening side of ZeroMQ's wire protocol (ZMTP 3.0, with no security), which is all that a
// kernel needs of ZeroMQ. Debian has no binding for Node.
"use strict";
const net = require("node:net");

const GREETING_BYTES = 64;
const [MORE, LONG, COMMAND] = [1, 2, 4];

function frame(flags, body) {
  const head = Buffer.alloc(9, flags | LONG);
  head.writeBigUInt64BE(BigInt(body.length), 1);
  return [head, body];
}

function handshake(type) {
  const greeting = Buffer.alloc(GREETING_BYTES);
  greeting.write("\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL", "latin1");
  const ready = `\x05READY\x0bSocket-Type\0\0\0${String.fromCharCode(type.length)}${type}`;
  return Buffer.concat([greeting, ...frame(COMMAND, Buffer.from(ready, "latin1"))]);
}

// An incremental parser. It yields the number of bytes that it needs, and is resumed with them.
function* parse(onMessage) {
  yield GREETING_BYTES;
  for (let frames = []; ; ) {
    const [flags] = yield 1;
    const size = flags & LONG ? Number((yield 8).readBigUInt64BE()) : (yield 1)[0];
    const body = size > 0 ? yield size : Buffer.alloc(0);
    if (flags & COMMAND) continue;
    frames.push(body);
    if (!(flags & MORE)) onMessage(frames.splice(0));
  }
}

function send(peer, frames, onSent) {
  const parts = frames.flatMap((body, n) => frame(n < frames.length - 1 ? MORE : 0, body));
  peer.write(Buffer.concat(parts), onSent);
}

// Calls onMessage(peer, frames) for each message.
function listen(host, port, type, onMessage) {
  const server = net.createServer({ noDelay: true }, (peer) => {
    const parser = parse((frames) => onMessage(peer, frames));
    let needed = parser.next().value;
    peer.on("error", () => peer.destroy());
    peer.on("readable", () => {
      try {
        for (let bytes; (bytes = peer.read(needed))?.length === needed; ) {
          needed = parser.next(bytes).value;
        }
      } catch {
        peer.destroy(); // The peer does not speak ZeroMQ or Jupyter's protocol.
      }
    });
    peer.write(handshake(type));
  });
  server.listen(port, host);
}

module.exports = { listen, send };
