import { Button } from "./Button";
import { Field } from "./Form";

/** Shows a secret that the server has just made, until the user is done with it. */
export function Secret(props: { noun: string; value: string | undefined; onDone: () => void }) {
  if (!props.value) return null;
  return (
    <div class="card secret" role="alert">
      <Field
        label={`Copy the new ${props.noun} now. It is not shown again.`}
        value={props.value}
        onFocus={(event) => event.currentTarget.select()}
        readOnly
      />
      <Button label="Done" onClick={props.onDone} />
    </div>
  );
}
