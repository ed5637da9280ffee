import type { Build } from "space-sdk";
import { stateOf } from "../api/templates";
import { shortDigest, shortId } from "../lib/format";
import { Badge } from "../ui/Badge";
import { Toolbar } from "../ui/Heading";
import { NavLink } from "../ui/NavLink";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";

export function Builds({ path, shown }: { path: string; shown?: string | undefined }) {
  return (
    <>
      <Toolbar title="Builds" />
      <PagedTable<Build>
        label="Builds"
        path={path}
        empty="No builds in the last 7 days."
        rowKey="job_id"
        columns={{
          Build: ({ template_name, job_id }) => (
            <NavLink href={`#/templates/${template_name}/${job_id}`} current={job_id === shown}>
              {shortId(job_id)}
            </NavLink>
          ),
          Template: (build) => build.template_name,
          State: (build) => <Badge state={stateOf(build)} />,
          Release: ({ content_hash }) => content_hash && <code>{shortDigest(content_hash)}</code>,
          Started: (build) => <Time at={build.created_at} />,
        }}
      />
    </>
  );
}
