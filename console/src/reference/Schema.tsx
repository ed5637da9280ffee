import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Fold } from "../ui/Fold";
import { type Document, resolve, type Schema } from "./openapi";

export const CurrentDocument = createContext<Document>({ info: { title: "" }, paths: {} });

const RULES = {
  enum: "one of",
  const: "always",
  examples: "such as",
  default: "default",
  minimum: "at least",
  maximum: "at most",
  maxLength: "most characters",
  "x-space-max-utf8-bytes": "most bytes",
  maxItems: "most items",
  maxProperties: "most entries",
  format: "format",
  pattern: "matches",
};

/** Renders a description. The only Markdown that it supports is `code` spans. */
export function Prose({ text }: { text: string | undefined }) {
  if (!text) return null;
  return <p>{text.split("`").map((part, index) => (index % 2 ? <code>{part}</code> : part))}</p>;
}

function partsOf(schema: Schema): Schema[] {
  const values = typeof schema.additionalProperties === "object" && schema.additionalProperties;
  const element = schema.items ?? values;
  return schema.oneOf ?? schema.anyOf ?? schema.allOf ?? (element ? [element] : []);
}

function typeOf(schema: Schema): string {
  if (schema.$ref) return schema.$ref.replace(/.*\//, "");
  const parts = partsOf(schema)
    .map(typeOf)
    .join(schema.allOf ? " and " : " or ");
  if (!schema.type) return parts || "any";
  const named = {
    array: `list of ${parts || "any"}`,
    object: parts ? `map of ${parts}` : "object",
  };
  return [schema.type]
    .flat()
    .map((type) => (type === "array" || type === "object" ? named[type] : type))
    .join(" or ");
}

/** Returns the object schemas that a value of schema `given` may be or may contain. */
function objectsOf(document: Document, given: Schema, depth = 0): Schema[] {
  const schema = resolve(document, given);
  if (schema.properties) return [schema];
  return depth > 4 ? [] : partsOf(schema).flatMap((part) => objectsOf(document, part, depth + 1));
}

export function Fields({ schema }: { schema: Schema }) {
  return objectsOf(useContext(CurrentDocument), schema).map(({ properties = {}, required }) => (
    <ul class="fields">
      {Object.entries(properties).map(([name, field]) => (
        <FieldRow name={name} schema={field} note={required?.includes(name) ? "required" : ""} />
      ))}
    </ul>
  ));
}

export function FieldRow({ name, schema, note }: { name: string; schema: Schema; note: string }) {
  const document = useContext(CurrentDocument);
  const resolved = resolve(document, schema);
  const rules = Object.entries(RULES)
    .filter(([keyword]) => keyword in resolved && !resolved.properties)
    .map(([keyword, words]) => {
      const values = [resolved[keyword]]
        .flat()
        .map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
      return `${words}: ${values.join(", ")}`;
    });
  return (
    <li>
      <code>{name}</code> <span class="type">{typeOf(schema)}</span> <small>{note}</small>
      <Prose text={resolved.description} />
      {rules.length > 0 && <p class="muted">{rules.join(" · ")}</p>}
      {objectsOf(document, schema).length > 0 && (
        <Fold summary={`Fields of ${name}`}>
          <Fields schema={schema} />
        </Fold>
      )}
    </li>
  );
}

export function Content({ type, schema = {} }: { type: string; schema?: Schema }) {
  return (
    <>
      <p class="muted">
        <code>{type}</code> <span class="type">{typeOf(schema)}</span>
      </p>
      <Prose text={resolve(useContext(CurrentDocument), schema).description} />
      <Fields schema={schema} />
    </>
  );
}
