import type { Volume } from "space-sdk";
import { api, client } from "../api/client";
import { linkTo } from "../api/sandboxes";
import { shortId } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { CreateButton, DeleteButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";

const VOLUMES = "/v1/volumes";

function nameOf(volume: Volume): string {
  return volume.name ?? shortId(volume.volume_id);
}

function create(values: Values) {
  const body = { name: values.optional("name"), size_gib: values.number("size_gib") };
  return api().call("POST", VOLUMES, { body });
}

export function Volumes() {
  return (
    <>
      <Heading title="Volumes" below="Disks that outlive the sandboxes that mount them.">
        <CreateButton label="New volume" submit={create}>
          <Field label="Name" name="name" placeholder="Optional" />
          <Field label="Size (GiB)" name="size_gib" type="number" defaultValue={10} required />
        </CreateButton>
      </Heading>
      <Loaded query={useQuery(VOLUMES, () => client().volumes.list())}>
        {(volumes) => (
          <Table
            label="Volumes"
            rows={volumes}
            empty="No volumes yet."
            rowKey="volume_id"
            columns={{
              Name: (volume) => (
                <>
                  {nameOf(volume)}
                  <small>{volume.volume_id}</small>
                </>
              ),
              State: (volume) => <Badge state={volume.state} />,
              Size: (volume) => `${volume.size_gib} GiB`,
              "Used by": (volume) =>
                volume.sandbox_ids.map((id) => <a href={linkTo({ id })}>{shortId(id)} </a>),
              Created: (volume) => <Time at={volume.created_at} />,
            }}
            actions={(volume) => (
              <DeleteButton
                subject={nameOf(volume)}
                disabled={volume.sandbox_ids.length > 0 ? "A sandbox has it." : undefined}
                submit={() => api().call("DELETE", `${VOLUMES}/${volume.volume_id}`)}
              >
                <p>Its files go with it. This cannot be undone.</p>
              </DeleteButton>
            )}
          />
        )}
      </Loaded>
    </>
  );
}
