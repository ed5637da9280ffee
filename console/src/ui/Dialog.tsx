import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, type ButtonProps } from "./Button";
import { Form, type Values } from "./Form";

interface Props extends ButtonProps {
  title: string;
  /** The text of the submit button. Defaults to the label. */
  verb?: string;
  submit: (values: Values) => Promise<unknown>;
  children: ComponentChildren;
}

/** A button that opens a form in a native <dialog>, which traps the focus and later restores it. */
export function DialogButton({ title, verb, submit, children, ...button }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [open, setOpen] = useState(false);
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), [open]);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)} />
      {open && (
        <dialog ref={dialog} aria-label={title} onClose={() => setOpen(false)}>
          <h2>{title}</h2>
          <Form
            verb={verb ?? button.label}
            danger={button.kind === "danger"}
            submit={(values) => submit(values).then(close)}
            aside={<Button label="Cancel" onClick={close} />}
          >
            {children}
          </Form>
        </dialog>
      )}
    </>
  );
}
