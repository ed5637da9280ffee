import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import "./adopted-style";

// The terminal is dark in both themes, because most programs choose colours for a dark background.
const COLOURS = {
  cursor: "#5eead4",
  selectionBackground: "#2f4a56",
  red: "#f87171",
  green: "#6ee7a8",
  yellow: "#f5cf6b",
  blue: "#7db4fb",
  magenta: "#d0a2fb",
  cyan: "#67dcea",
  brightBlack: "#8b95a1",
  brightRed: "#fca5a5",
  brightGreen: "#8ff0be",
  brightYellow: "#fde68a",
  brightBlue: "#9cc7fd",
  brightMagenta: "#e0c0fd",
  brightCyan: "#a0ecf5",
};

/** Opens a terminal emulator that fills `host`, and uses the font and colours of `host`. */
export function openScreen(host: HTMLElement): Terminal {
  const { fontFamily, color, backgroundColor } = getComputedStyle(host);
  const screen = new Terminal({
    fontFamily,
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    theme: { ...COLOURS, foreground: color, background: backgroundColor },
  });
  // Tab goes to the shell, so Shift+Tab is left to the browser for moving the focus out.
  screen.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));

  const fitter = new FitAddon();
  const fit = () => {
    if (host.clientWidth > 0) fitter.fit();
  };
  const observer = new ResizeObserver(fit);
  screen.loadAddon(fitter);
  screen.loadAddon({
    activate: () => observer.observe(host),
    dispose: () => observer.disconnect(),
  });
  screen.open(host);
  fit();
  return screen;
}
