import { useContext } from "preact/hooks";
import { Fold } from "../ui/Fold";
import { type Message, type Operation, resolve } from "./openapi";
import { Content, CurrentDocument, FieldRow, Prose } from "./Schema";

function Body({ message }: { message: Message }) {
  const { content = {} } = resolve(useContext(CurrentDocument), message);
  return Object.entries(content).map(([type, media]) => (
    <Content type={type} schema={media["x-space-sse-event-data-schema"] ?? media.schema} />
  ));
}

function Details(operation: Operation) {
  const { description, parameters = [], requestBody, responses = {} } = operation;
  const document = useContext(CurrentDocument);
  return (
    <div class="details">
      <Prose text={description} />
      {operation["x-codeSamples"]?.map(({ source }) => (
        <pre class="sample" role="document" aria-label="Example">
          {source}
        </pre>
      ))}
      {parameters.length > 0 && (
        <>
          <h3>Parameters</h3>
          <ul class="fields">
            {parameters.map(({ name, schema, description, required, in: place }) => (
              <FieldRow
                name={name}
                schema={{ ...schema, ...(description && { description }) }}
                note={required ? `${place}, required` : place}
              />
            ))}
          </ul>
        </>
      )}
      {requestBody && (
        <>
          <h3>Request</h3>
          <Body message={requestBody} />
        </>
      )}
      <h3>Responses</h3>
      {Object.entries(responses).map(([status, response]) => (
        <Fold summary={`${status} ${resolve(document, response).description ?? ""}`}>
          <Body message={response} />
        </Fold>
      ))}
    </div>
  );
}

export function Endpoint({ operation }: { operation: Operation }) {
  const { method, path, summary, "x-space-m1-status": status } = operation;
  const tone = { GET: "calm", DELETE: "bad" }[method] ?? "good";
  return (
    <Fold
      class="endpoint"
      summary={
        <>
          <code class={`method ${tone}`}>{method}</code> <code>{path}</code>{" "}
          <span class="muted">{summary}</span>{" "}
          {status && <small>{status.replace("m1-", "")}</small>}
        </>
      }
    >
      <Details {...operation} />
    </Fold>
  );
}
