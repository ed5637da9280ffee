import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";

interface Props {
  title: string;
  beside?: ComponentChildren;
  below?: ComponentChildren;
  /** The page's buttons. */
  children?: ComponentChildren;
}

/** A page's title. It takes the focus on opening, because the link that led here may be gone. */
export function Heading({ title, beside, below, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · SPACE`;
    heading.current?.focus();
  }, [title]);
  return (
    <header class="heading">
      <div class="title">
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {beside}
      </div>
      <div class="buttons">{children}</div>
      {below && <div class="below">{below}</div>}
    </header>
  );
}

export function Toolbar({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="toolbar">
      <h2>{title}</h2>
      <div class="buttons">{children}</div>
    </div>
  );
}
