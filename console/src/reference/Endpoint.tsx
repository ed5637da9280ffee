import { useContext } from "preact/hooks";
import { type Message, type Operation, resolve } from "./openapi";
import { Content, CurrentDocument, FieldRow, Fold, Prose } from "./Schema";

function Body({ message }: { message: Message }) {
  const { content = {} } = resolve(useContext(CurrentDocument), message);
  return Object.entries(content).map(([type, { schema }]) => (
    <Content type={type} schema={schema} />
  ));
}

function Details({ description, parameters = [], requestBody, responses = {} }: Operation) {
  const document = useContext(CurrentDocument);
  return (
    <div class="details">
      <Prose text={description} />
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
