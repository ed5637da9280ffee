import type { Build, Template } from "space-sdk";
import { api } from "../api/client";
import { TEMPLATES } from "../api/templates";
import { bytes, shortDigest, shortId } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { DialogButton } from "../ui/Dialog";
import { Heading, Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { NavLink } from "../ui/NavLink";
import { PagedTable, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { BuildOutput } from "./BuildOutput";
import { NewBuild } from "./NewBuild";

export function TemplatePage({ id: name, part: job }: { id: string; part: string | undefined }) {
  const path = `${TEMPLATES}/${name}`;
  const remove = async () => {
    await api().call("DELETE", path);
    location.hash = "#/templates";
  };
  return (
    <Loaded query={useQuery(path, () => api().get<Template>(path))}>
      {(template) => (
        <>
          <Heading title={template.name} below={template.description}>
            {!template.system && (
              <>
                <NewBuild template={template.name} />
                <DialogButton
                  label="Delete"
                  title={`Delete ${name}?`}
                  kind="danger"
                  submit={remove}
                >
                  <p>All its releases go with it. Sandboxes that use it go on running.</p>
                </DialogButton>
              </>
            )}
          </Heading>
          {job && <BuildOutput key={job} path={`${path}/builds/${job}`} />}
          <Toolbar title="Releases" />
          <Table
            label="Releases"
            rows={template.variants}
            empty="No releases yet."
            rowKey="content_hash"
            columns={{
              Digest: (release) => (
                <code title={release.reference}>{shortDigest(release.content_hash)}</code>
              ),
              Tags: (release) => release.tags.join(", "),
              Source: (release) => release.source,
              Size: (release) => bytes(release.artifact_size_bytes),
              Built: (release) => <Time at={release.built_at} />,
            }}
          />
          <Toolbar title="Builds" />
          <PagedTable<Build>
            label="Builds"
            path={`${path}/builds`}
            empty="No builds in the last 7 days."
            rowKey="job_id"
            columns={{
              Build: ({ job_id }) => (
                <NavLink href={`#/templates/${name}/${job_id}`} current={job_id === job}>
                  {shortId(job_id)}
                </NavLink>
              ),
              State: (build) => <Badge state={build.state} />,
              Release: (build) => <code>{shortDigest(build.content_hash ?? "")}</code>,
              Started: (build) => <Time at={build.created_at} />,
            }}
          />
        </>
      )}
    </Loaded>
  );
}
