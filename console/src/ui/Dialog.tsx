import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { visible } from "../lib/format";
import { Button, type ButtonProps } from "./Button";
import { Form, type Values } from "./Form";
import { notify } from "./Notice";

/** How far a submitted dialog's work has come. Without `cancel`, it cannot be stopped. */
export interface Progress {
  text: string;
  fraction?: number;
  cancel?: (() => void) | undefined;
}

export type Submit = (values: Values, report: (progress: Progress) => void) => Promise<unknown>;

interface Props extends ButtonProps {
  title: string;
  /** The text of the submit button. Defaults to the label. */
  verb?: string;
  submit: Submit;
  children: ComponentChildren;
}

/** A button that opens a form in a native <dialog>, which traps the focus and later restores it. */
export function DialogButton({ title, verb, submit, children, ...button }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [open, setOpen] = useState(false);
  const [progress, setProgress] = useState<Progress>();
  useLayoutEffect(() => dialog.current?.showModal(), [open]);

  const run = async (values: Values) => {
    setProgress({ text: "This has begun, and cannot be cancelled." });
    await submit(values, setProgress).finally(() => setProgress(undefined));
    dialog.current?.close();
  };
  const leave = () => {
    if (progress?.cancel) progress.cancel();
    else if (progress) notify(`“${verb ?? button.label}” had already begun, and goes on.`);
    dialog.current?.close();
  };
  return (
    <>
      <Button {...button} busy={progress !== undefined} onClick={() => setOpen(true)} />
      {open && (
        <dialog
          ref={dialog}
          aria-label={title}
          // A file field's picker sends this event too.
          onCancel={(event) => event.target === dialog.current && leave()}
          onClose={() => setOpen(false)}
        >
          <h2>{visible(title)}</h2>
          <Form
            verb={verb ?? button.label}
            danger={button.kind === "danger"}
            busy={progress !== undefined}
            submit={run}
            aside={
              <Button label={progress && !progress.cancel ? "Close" : "Cancel"} onClick={leave} />
            }
          >
            {children}
            {progress && (
              <label class="progress">
                {/* Without a value, the bar shows activity instead of an amount. */}
                <progress {...(progress.fraction !== undefined && { value: progress.fraction })} />
                <small>{progress.text}</small>
              </label>
            )}
          </Form>
        </dialog>
      )}
    </>
  );
}

interface DeleteProps extends Pick<Props, "disabled" | "submit" | "children"> {
  subject: string;
  label?: string;
}

/** A button that asks before it destroys something. `children` say what is lost. */
export function DeleteButton({ label = "Delete", ...props }: DeleteProps) {
  return (
    <DialogButton {...props} label={label} title={`${label} ${props.subject}?`} kind="danger" />
  );
}

/** A page's main button, which opens the form for a new thing. */
export function CreateButton(props: Pick<Props, "label" | "disabled" | "submit" | "children">) {
  return <DialogButton {...props} title={props.label} verb="Create" kind="primary" />;
}
