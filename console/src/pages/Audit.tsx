import type { Schemas } from "space-sdk";
import { ADMIN } from "../api/client";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";

export function Audit() {
  return (
    <>
      <Heading title="Audit log" below="What admins have changed or tried to, newest first." />
      <PagedTable<Schemas["AuditEvent"]>
        label="Audit log"
        path={`${ADMIN}/audit-events`}
        empty="Nothing has been changed yet."
        rowKey="id"
        columns={{
          Time: (event) => <Time at={event.created_at} exact />,
          Who: (event) => event.actor_email,
          Action: (event) => (
            <>
              {event.action}
              <small>
                {event.method} {event.path}
              </small>
            </>
          ),
          Status: ({ status }) =>
            status && <span class={`badge ${status < 400 ? "good" : "bad"}`}>{status}</span>,
        }}
      />
    </>
  );
}
