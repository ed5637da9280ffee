import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { inTermsOf } from "./field-errors";
import { Problem } from "./Loaded";
import { notify } from "./Notice";
import { useAction } from "./useAction";

/** A form's values. A blank optional field is undefined, and so is omitted from a JSON body. */
export class Values extends FormData {
  text(name: string): string {
    return (this.get(name) ?? "") as string;
  }

  optional(name: string): string | undefined {
    return this.text(name).trim() || undefined;
  }

  number(name: string): number | undefined {
    return this.optional(name) ? Number(this.text(name)) : undefined;
  }
}

interface FormProps {
  verb: string;
  danger?: boolean;
  /** An earlier form's work is still under way. */
  busy?: boolean;
  submit: (values: Values) => Promise<unknown>;
  /** Content to show beside the submit button. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Form({ verb, danger, submit, aside, children, ...props }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const [error, setError] = useState<string>();
  // If the form's dialog was closed during the request, show the error as a notice instead.
  const { busy, run } = useAction((text) =>
    form.current?.checkVisibility() ? setError(inTermsOf(form.current, text)) : notify(text, "bad"),
  );
  return (
    <form
      ref={form}
      onSubmit={(event) => {
        event.preventDefault();
        if (props.busy) return;
        setError(undefined);
        run(() => submit(new Values(event.currentTarget)));
      }}
    >
      {children}
      <Problem message={error} />
      <footer>
        {aside}
        <button class={danger ? "primary danger" : "primary"} aria-busy={busy || props.busy}>
          {verb}
        </button>
      </footer>
    </form>
  );
}

/** A labelled control: `children` if given, or else an <input> with the remaining props. */
export function Field(props: { label: string; hint?: string } & InputHTMLAttributes) {
  const { label, hint, children, ...input } = props;
  const id = useId();
  return (
    <div class="field">
      <label>
        <span>{label}</span>
        {children ?? (
          <input autocomplete="off" spellcheck={false} aria-describedby={hint && id} {...input} />
        )}
      </label>
      {hint && <small id={id}>{hint}</small>}
    </div>
  );
}

/** A box to tick. If it is `required`, the form cannot be sent until the user has ticked it. */
export function Checkbox({ label, ...input }: { label: string } & InputHTMLAttributes) {
  return (
    <label class="checkbox">
      <input {...input} type="checkbox" />
      {label}
    </label>
  );
}
