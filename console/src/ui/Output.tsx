import Anser from "anser";
import { useMemo } from "preact/hooks";

// Window titles, links, and the other escapes that Anser would show as text.
const OTHER_ESCAPES = /\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b[()][0-9A-Z]|\x1b[=>78]|\x07/g;

/** A progress bar draws over its own line, so only what follows the last return is kept. */
function lastDrawing(line: string): string {
  return line.split("\r").findLast((part) => Anser.ansiToText(part) !== "") ?? "";
}

/** Shows what a program has printed, in the colours that it asked for. */
export function Output({ text, label }: { text: string; label: string }) {
  const spans = useMemo(() => {
    const drawn = text.replace(OTHER_ESCAPES, "").split("\n").map(lastDrawing).join("\n");
    return Anser.ansiToJson(drawn.trimEnd(), { use_classes: true, remove_empty: true }).map(
      ({ content, fg, decorations }) => (
        <span class={[fg, decorations.includes("bold") && "bold"].filter(Boolean).join(" ")}>
          {content}
        </span>
      ),
    );
  }, [text]);
  return (
    <div class="log" role="log" aria-label={label} tabIndex={0}>
      <pre>{spans}</pre>
    </div>
  );
}
