import { Fold } from "../ui/Fold";
import type { Document } from "./openapi";
import { Fields, Prose } from "./Schema";

const STREAM = `event: process_started
data: {"type":"process_started","process_id":"proc_…","pid":42,"offset":0}

id: 6
event: stdout
data: {"type":"stdout","seq":1,"data_base64":"aGVsbG8K"}

event: process_exited
data: {"type":"process_exited","exit_code":0,"cause":"exit",…}`;

/** What a reader needs before any one route. */
export function Guide({ components }: Document) {
  const frame = components?.schemas?.Frame;
  return (
    <section class="card details">
      <h2>Authentication</h2>
      {Object.values(components?.securitySchemes ?? {}).map(({ description }) => (
        <Prose text={description} />
      ))}
      <h2>The examples</h2>
      <Prose text="Each route has a `curl` command to paste into a shell that has those variables. If it needs another, such as `SANDBOX_ID`, the shell names it and sends nothing until you have set it." />
      {frame && (
        <>
          <h2>A command's stream</h2>
          <Prose text={frame.description} />
          <Fold summary="An example, and the fields">
            <pre class="sample">{STREAM}</pre>
            <Fields schema={frame} />
          </Fold>
        </>
      )}
    </section>
  );
}
