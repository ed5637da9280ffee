// What only TypeScript has, written as a user would write it. It runs in Node and in a browser.
import { Client, type ClientOptions, NotFoundError, Sandbox } from "space-sdk";

export async function tour(options: ClientOptions, restartServer: () => Promise<void>) {
  const client = new Client(options);
  await using events = await client.events.stream({ types: ["sandbox.deleted"] });
  const seen = await inSandbox(client, restartServer);
  for await (const event of events) {
    const error = await Sandbox.connect(event.data.sandbox_id ?? "", { client }).catch(
      (error: unknown) => error,
    );
    return { ...seen, isGone: error instanceof NotFoundError };
  }
  throw new Error("the events ended");
}

async function inSandbox(client: Client, restartServer: () => Promise<void>) {
  await using box = await Sandbox.create({ client });
  await box.files.write("note", new Blob(["é"]));

  let echoed = "";
  await using cat = await box.stream("cat note -", { stdin: true });
  for await (const piece of cat) {
    echoed += piece.text;
    break;
  }
  await restartServer();
  await Promise.all([...[..."abcdef"].map((key) => cat.write(key)), cat.closeStdin()]);
  echoed += (await cat.wait({ check: true })).stdout;

  const stopping = new AbortController();
  await box.run("mkfifo begun");
  const running = box
    .run("echo > begun; sleep 1000", { signal: stopping.signal, idempotencyKey: box.id })
    .catch((reason: unknown) => reason);
  await box.run("cat begun");
  const same = await box.start("echo > begun; sleep 1000", { idempotencyKey: box.id });
  stopping.abort("enough");
  const aborted = [await running, (await same.wait()).exitCode];

  return { echoed, aborted, unserved: (await box.ports.fetch(8000)).status };
}
