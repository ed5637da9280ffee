import { type Build, NotFoundError, type Release, type Template } from "space-sdk";
import { api, nullIf } from "../api/client";
import { TEMPLATES } from "../api/templates";
import { bytes, shortDigest } from "../lib/format";
import { useQuery } from "../lib/query";
import { DeleteButton } from "../ui/Dialog";
import { Heading, Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { BuildOutput } from "./BuildOutput";
import { Builds } from "./Builds";
import { NewBuild } from "./NewBuild";

/** A template exists only once a build has succeeded. Until then, the name has only builds. */
async function load(name: string) {
  const [template, builds] = await Promise.all([
    api().get<Template>(`${TEMPLATES}/${name}`).catch(nullIf(404)),
    api().list<Build>(`${TEMPLATES}/${name}/builds`, { limit: 1 }),
  ]);
  const [newest] = builds.data;
  if (!template && !newest) throw new NotFoundError(`There is no template ${name}.`);
  return { template, newest };
}

function Delete({ name, variants }: Template) {
  const isPooled = variants.some((release) => release.warm_pools.some((pool) => pool.enabled));
  const remove = async () => {
    await api().call("DELETE", `${TEMPLATES}/${name}`);
    location.hash = "#/templates";
  };
  return (
    <DeleteButton
      subject={name}
      disabled={isPooled ? "A warm pool uses it." : undefined}
      submit={remove}
    >
      <p>All its releases go with it. Sandboxes that use it go on running.</p>
    </DeleteButton>
  );
}

function Releases({ releases }: { releases: Release[] }) {
  return (
    <>
      <Toolbar title="Releases" />
      <Table
        label="Releases"
        rows={releases}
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
    </>
  );
}

export function TemplatePage({ id: name, part: job }: { id: string; part: string | undefined }) {
  const path = `${TEMPLATES}/${name}/builds`;
  return (
    <Loaded query={useQuery(name, () => load(name))}>
      {({ template, newest }) => {
        const shown = job ?? (template ? undefined : newest?.job_id);
        return (
          <>
            <Heading title={name} below={template?.description}>
              {!template?.system && <NewBuild template={name} />}
              {template && !template.system && <Delete {...template} />}
            </Heading>
            {shown && <BuildOutput key={shown} path={`${path}/${shown}`} />}
            <Releases releases={template?.variants ?? []} />
            <Builds path={path} shown={shown} />
          </>
        );
      }}
    </Loaded>
  );
}
