import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

// xterm.js writes style elements and attributes, which the content policy forbids. The same styles
// are permitted through the CSS object model: see src/terminal/adopted-style.ts.
const XTERM_EDITS = [
  [/createElement\("style"\)/g, 'createElement("adopted-style")'],
  [/\.setAttribute\("style",(`[^`]*`)\)/g, ".style.cssText=$1"],
];

const xtermWithoutInlineStyles = {
  name: "xterm-without-inline-styles",
  transform(code, id) {
    if (!id.endsWith("/xterm.mjs")) return null;
    return XTERM_EDITS.reduce((text, [pattern, replacement]) => {
      if (text.search(pattern) < 0) this.error(`xterm.js no longer has ${pattern}`);
      return text.replace(pattern, replacement);
    }, code);
  },
};

export default defineConfig({
  plugins: [xtermWithoutInlineStyles],
  // The SDK is bundled from its sources, so that it needs no build of its own first.
  resolve: {
    alias: {
      "space-sdk": fileURLToPath(new URL("../sdk/typescript/src/index.ts", import.meta.url)),
    },
  },
  build: {
    target: "es2022",
    modulePreload: { polyfill: false },
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    rollupOptions: { input: ["index.html", "reference.html"] },
  },
});
