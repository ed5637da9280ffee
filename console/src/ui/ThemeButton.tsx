import { Store, useStore } from "../lib/store";
import { Button } from "./Button";

const ITEM = "space.theme";
const NEXT: Record<string, string> = { system: "light", light: "dark", dark: "system" };

const theme = new Store("");
theme.subscribe((name) => {
  document.documentElement.dataset.theme = name;
  localStorage.setItem(ITEM, name);
});
theme.value = localStorage.getItem(ITEM) ?? "system";

export function ThemeButton() {
  const name = useStore(theme);
  return <Button label={`Theme: ${name}`} onClick={() => (theme.value = NEXT[name] ?? "system")} />;
}
