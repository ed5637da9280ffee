import type { Schemas } from "space-sdk";
import { ORGS } from "../api/accounts";
import { api } from "../api/client";
import { useQuery } from "../lib/query";
import { withQuery } from "../lib/route";
import { Usage } from "../pages/Usage";
import { CreateButton, DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Heading, Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { ListTable } from "../ui/Table";
import { Time } from "../ui/Time";
import { Users } from "./Users";

type Org = Schemas["Org"];

const LIMITS = [
  ["sandboxes", "Sandboxes"],
  ["vcpu", "vCPUs"],
  ["memory_mib", "Memory (MiB)"],
  ["storage_mib", "Storage (MiB)"],
] as const;

export function Orgs() {
  const create = async (values: Values) => {
    const body = { name: values.text("name"), slug: values.optional("slug") };
    location.hash = `#/orgs/${(await api().call<Org>("POST", ORGS, { body })).id}`;
  };
  return (
    <>
      <Heading
        title="Organisations"
        below="Each has its own users, sandboxes, templates and quota."
      >
        <CreateButton label="New organisation" submit={create}>
          <Field label="Name" name="name" required />
          <Field label="Short name" name="slug" placeholder="Made from the name" />
        </CreateButton>
      </Heading>
      <ListTable<Org>
        label="Organisations"
        path={ORGS}
        empty="No organisations."
        rowKey="id"
        columns={{
          Name: (org) => <a href={`#/orgs/${org.id}`}>{org.name}</a>,
          "Short name": (org) => org.slug,
          Created: (org) => <Time at={org.created_at} />,
        }}
      />
    </>
  );
}

/** A PUT replaces every limit, so the form opens only once it can start from the present ones. */
function EditQuota({ path }: { path: string }) {
  const { data: usage } = useQuery(path, () => api().get<Schemas["Usage"]>(path));
  const submit = (values: Values) => {
    const body = Object.fromEntries(LIMITS.map(([name]) => [name, values.number(name)]));
    return api().call("PUT", path, { body });
  };
  return (
    usage && (
      <DialogButton label="Edit quota" title="Edit quota" verb="Save" submit={submit}>
        <div class="pair">
          {LIMITS.map(([name, label]) => (
            <Field
              label={label}
              name={name}
              type="number"
              placeholder="No limit"
              defaultValue={usage[name].limit ?? ""}
            />
          ))}
        </div>
      </DialogButton>
    )
  );
}

export function OrgPage({ id }: { id: string }) {
  const path = `${ORGS}/${id}`;
  const rename = (values: Values) =>
    api().call("PATCH", path, { body: { name: values.text("name") } });
  return (
    <Loaded query={useQuery(path, () => api().get<Org>(path))}>
      {(org) => (
        <>
          <Heading
            title={org.name}
            below={<a href={withQuery("#/keys", { org: id })}>Its API keys</a>}
          >
            <DialogButton label="Rename" title={`Rename ${org.name}`} submit={rename}>
              <Field label="Name" name="name" defaultValue={org.name} required />
            </DialogButton>
          </Heading>
          <Toolbar title="Quota">
            <EditQuota path={`${path}/quota`} />
          </Toolbar>
          <Usage path={`${path}/quota`} />
          <Users path={`${path}/users`} />
        </>
      )}
    </Loaded>
  );
}
