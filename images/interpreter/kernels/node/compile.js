// Turns a cell into a script that V8 can run. A script has no `import` and no `export`.
"use strict";
const { spawnSync } = require("node:child_process");
const acorn = require("/usr/share/nodejs/acorn");

const IMPORT = 'globalThis[Symbol.for("space.import")]';

function stripTypes(code) {
  // Without this setting, an import that only later cells use would be dropped as unused.
  const settings = JSON.stringify({ compilerOptions: { verbatimModuleSyntax: true } });
  const { error, status, stdout, stderr } = spawnSync(
    "/usr/bin/esbuild",
    ["--loader=ts", "--target=node20", "--log-level=error", `--tsconfig-raw=${settings}`],
    { input: code, encoding: "utf8", maxBuffer: Infinity },
  );
  if (error) throw error;
  if (status !== 0) throw new SyntaxError(stderr.replace(/^.*\[ERROR\] /, "").trim());
  return stdout;
}

function importStatement({ source, specifiers }) {
  const module = `await ${IMPORT}(${source.raw})`;
  const bindings = specifiers.map(({ type, local, imported }) => {
    if (type === "ImportNamespaceSpecifier") return `${local.name} = ${module}`;
    return `{ ${imported ? (imported.raw ?? imported.name) : "default"}: ${local.name} } = ${module}`;
  });
  return bindings.length > 0 ? `var ${bindings.join(", ")};` : `void ${module};`;
}

// Yields the text edits that a syntax node needs, each as [start, end, replacement].
function* edits(node) {
  if (node.type === "ImportDeclaration") return yield [node.start, node.end, importStatement(node)];
  if (node.type === "ImportExpression") yield [node.start, node.start + "import".length, IMPORT];
  if (/^Export(Named|Default)Declaration$/.test(node.type)) {
    yield [node.start, node.declaration?.start ?? node.end, ""];
  }
  for (const child of Object.values(node).flat()) {
    if (typeof child?.type === "string") yield* edits(child);
  }
}

function replaceModuleSyntax(code) {
  if (!/\b(import|export)\b/.test(code)) return code;
  let tree;
  try {
    tree = acorn.parse(code, {
      ecmaVersion: "latest",
      allowImportExportEverywhere: true,
      allowAwaitOutsideFunction: true,
    });
  } catch (error) {
    throw new SyntaxError(error.message);
  }
  for (const [start, end, text] of [...edits(tree)].sort((a, b) => b[0] - a[0])) {
    code = code.slice(0, start) + text + code.slice(end);
  }
  return code;
}

module.exports = (code, language) =>
  replaceModuleSyntax(language === "typescript" ? stripTypes(code) : code);
