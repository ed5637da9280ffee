// Writes src/schema.ts from the schemas of the server's OpenAPI documents. With --check, it fails
// if that file is stale instead.
//
// It reads the file that the server assembles its documents from. Asking a server would be
// circular, because the server embeds the console, which is built with these types.
import { readFileSync, writeFileSync } from "node:fs";
import openapiTypescript, { astToString } from "openapi-typescript";

const SOURCE = new URL("../../src/api/web/components.json", import.meta.url);
const TARGET = new URL("src/schema.ts", import.meta.url);
const HEADING = "// Made from src/api/web/components.json by `npm run generate`. Edit that.\n";

const { schemas } = JSON.parse(readFileSync(SOURCE, "utf8"));
const document = {
  openapi: "3.1.0",
  info: { title: "SPACE", version: "1" },
  components: { schemas },
};
const options = { emptyObjectsUnknown: true, defaultNonNullable: false };
const text = HEADING + astToString(await openapiTypescript(document, options));

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, text);
} else if (readFileSync(TARGET, "utf8") !== text) {
  console.error("src/schema.ts is stale: run `npm --prefix sdk/typescript run generate`");
  process.exitCode = 1;
}
