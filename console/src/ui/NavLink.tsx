import type { ComponentChildren } from "preact";

export function NavLink(props: { href: string; current: boolean; children: ComponentChildren }) {
  return (
    <a href={props.href} aria-current={props.current && "page"}>
      {props.children}
    </a>
  );
}
