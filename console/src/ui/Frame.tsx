import type { ComponentChildren } from "preact";
import logo from "../logo.svg";
import "../styles/index.css";
import { ThemeButton } from "./ThemeButton";

export function Brand() {
  return (
    <a class="brand" href="/#/">
      <img src={logo} alt="" width={24} height={24} />
      SPACE
    </a>
  );
}

interface Props {
  navigation: ComponentChildren;
  footer?: ComponentChildren;
  children: ComponentChildren;
}

/** The layout of sidebar and page, shared by the console and the API reference. */
export function Frame({ navigation, footer, children }: Props) {
  return (
    <div class="frame">
      <aside>
        <Brand />
        <nav aria-label="Main">{navigation}</nav>
        <footer>
          {footer}
          <ThemeButton />
        </footer>
      </aside>
      <main>{children}</main>
    </div>
  );
}
