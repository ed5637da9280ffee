import { notify } from "./Notice";
import { useAction } from "./useAction";

export interface ButtonProps {
  label: string;
  /** What it acts on, for those who hear the label without its row. */
  subject?: string;
  kind?: "primary" | "danger";
  disabled?: boolean;
}

/** Stays focusable when disabled, so that a change of state does not lose the keyboard's place. */
export function Button(props: ButtonProps & { busy?: boolean; onClick: () => void }) {
  return (
    <button
      type="button"
      class={props.kind}
      aria-label={props.subject && `${props.label} ${props.subject}`}
      aria-disabled={props.disabled}
      aria-busy={props.busy}
      onClick={props.disabled ? undefined : props.onClick}
    >
      {props.label}
    </button>
  );
}

export function ActionButton({
  action,
  ...props
}: ButtonProps & { action: () => Promise<unknown> }) {
  const { busy, run } = useAction((message) => notify(message, "bad"));
  return <Button {...props} busy={busy} onClick={() => run(action)} />;
}
