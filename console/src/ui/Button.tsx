import { notify } from "./Notice";
import { useAction } from "./useAction";

export interface ButtonProps {
  label: string;
  /** What the button acts on. Screen readers need it, as they read the label without its row. */
  subject?: string;
  kind?: "primary" | "danger";
  /** Why the button cannot be used now, if it cannot. */
  disabled?: string | undefined;
}

/** A button that stays focusable when disabled, so that keyboard users do not lose their place. */
export function Button(props: ButtonProps & { busy?: boolean; onClick: () => void }) {
  return (
    <button
      type="button"
      class={props.kind}
      aria-label={props.subject && `${props.label} ${props.subject}`}
      aria-disabled={Boolean(props.disabled)}
      title={props.disabled}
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
