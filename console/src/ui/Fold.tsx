import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

interface Props {
  class?: string;
  summary: ComponentChildren;
  startsOpen?: boolean;
  children: ComponentChildren;
}

/** A collapsible section. It renders its content only while open, as that can be large. */
export function Fold(props: Props) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? props.startsOpen;
  return (
    <details
      class={props.class}
      open={open}
      onToggle={(event) => setChosen(event.currentTarget.open)}
    >
      <summary>{props.summary}</summary>
      {open && props.children}
    </details>
  );
}
