import type { Schemas } from "space-sdk";
import { ADMIN } from "../api/client";
import { Badge } from "../ui/Badge";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";

type Event = Schemas["AuditEvent"];

// The details that name what was acted on. The ids among the others say nothing to a reader.
const NAMES = ["name", "template_name", "email"];

/** Turns a route's id, such as revokeApiKey, into words. */
function actionOf({ action }: Event): string {
  if (action === "logIn") return "Sign in";
  const words = action.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return words
    .replace(" api ", " API ")
    .replace(/^put/, "set")
    .replace(/^./, (first) => first.toUpperCase());
}

function Subject({ detail }: Event) {
  const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const names = NAMES.filter((key) => key in detail).map((key) => text(detail[key]));
  const others = Object.entries(detail)
    .filter(([key, value]) => !NAMES.includes(key) && !/(^|_)(id|at)$/.test(key) && value !== null)
    .map(([key, value]) => `${key.replaceAll("_", " ")} ${text(value)}`);
  return (
    <>
      {names.join(", ")}
      {others.length > 0 && <small>{others.join(" · ")}</small>}
    </>
  );
}

function Outcome({ status }: Event) {
  if (!status) return <Badge state="unfinished" tone="quiet" />;
  return (
    <Badge
      state={status < 400 ? "succeeded" : `failed (${status})`}
      tone={status < 400 ? "good" : "bad"}
    />
  );
}

export function Audit() {
  return (
    <>
      <Heading
        title="Audit log"
        below="Sign-ins, changes to templates, and all that admins have changed or tried to. Newest first."
      />
      <PagedTable<Event>
        label="Audit log"
        path={`${ADMIN}/audit-events`}
        empty="Nothing has been changed yet."
        rowKey="id"
        columns={{
          Action: (event) => (
            <>
              {actionOf(event)}
              <small>
                {event.method} {event.path}
              </small>
            </>
          ),
          Of: Subject,
          Who: ({ actor_email, api_key_id, api_key_name, address }) => (
            <>
              {actor_email || "an unknown account"}
              <small>
                {api_key_id && `with the key “${api_key_name ?? api_key_id}”, `}from {address}
              </small>
            </>
          ),
          Outcome,
          Time: (event) => <Time at={event.created_at} exact />,
        }}
      />
    </>
  );
}
