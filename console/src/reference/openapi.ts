// Types and helpers for the subset of OpenAPI 3.1 that the reference page shows.

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  items?: Schema;
  oneOf?: Schema[];
  anyOf?: Schema[];
  allOf?: Schema[];
  [keyword: string]: unknown;
}

export interface Parameter {
  $ref?: string;
  name: string;
  in: string;
  required?: boolean;
  description?: string;
  schema?: Schema;
}

/** A request's body, or a response. */
export interface Message {
  $ref?: string;
  description?: string;
  content?: Record<string, { schema?: Schema; "x-space-sse-event-data-schema"?: Schema }>;
}

export interface Operation {
  method: string;
  path: string;
  summary?: string;
  description?: string;
  tags?: string[];
  parameters?: Parameter[];
  requestBody?: Message;
  responses?: Record<string, Message>;
  servers?: { url: string }[];
  "x-space-m1-status"?: string;
  "x-codeSamples"?: { source: string }[];
}

const METHODS = ["get", "post", "put", "patch", "delete"] as const;

export interface Document {
  info: { title: string; description?: string };
  servers?: { url: string }[];
  components?: {
    securitySchemes?: Record<string, { description?: string }>;
    schemas?: Record<string, Schema>;
  };
  paths: Record<
    string,
    Partial<Record<(typeof METHODS)[number], Operation>> & Pick<Operation, "parameters" | "servers">
  >;
}

/** Follows a `$ref` within the document. Fields beside the `$ref` override the target's. */
export function resolve<T extends { $ref?: string }>(document: Document, item: T): T {
  const target = item.$ref
    ?.split("/")
    .slice(1)
    .reduce<unknown>(
      (parent, key) => (parent as Record<string, unknown> | undefined)?.[key],
      document,
    );
  return { ...(target as T | undefined), ...item };
}

/** Lists all operations, each with its full path and the parameters declared on that path. */
export function operationsOf(document: Document): Operation[] {
  return Object.entries(document.paths).flatMap(([path, item]) =>
    METHODS.flatMap((method) => {
      const operation = item[method];
      if (!operation) return [];
      const [server] = operation.servers ?? item.servers ?? document.servers ?? [];
      const parameters = [...(item.parameters ?? []), ...(operation.parameters ?? [])];
      return {
        ...operation,
        method: method.toUpperCase(),
        path: (server?.url.replace(/\/$/, "") ?? "") + path,
        parameters: parameters.map((parameter) => resolve(document, parameter)),
      };
    }),
  );
}
