import { defineConfig } from "vite";

export default defineConfig({
  build: {
    target: "es2022",
    // The content policy admits no inline script, and only images may be data: URLs.
    modulePreload: { polyfill: false },
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    rollupOptions: { input: ["index.html", "reference.html"] },
  },
});
