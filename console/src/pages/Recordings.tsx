import type { Schemas } from "space-sdk";
import { api } from "../api/client";
import { bytes } from "../lib/format";
import { save, toBlob } from "../lib/save";
import { ActionButton } from "../ui/Button";
import { DeleteButton } from "../ui/Dialog";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";

const RECORDINGS = "/v1/recordings";

function Actions({ name }: Schemas["Recording"]) {
  const path = `${RECORDINGS}/${name}`;
  const download = async () =>
    save(`${name}.recording`, await api().receive(`${path}/content`, toBlob));
  return (
    <>
      <ActionButton label="Download" subject={name} action={download} />
      <DeleteButton subject={name} submit={() => api().call("DELETE", path)}>
        <p>
          It can then no longer be replayed. A recording that a policy still names is not deleted.
        </p>
      </DeleteButton>
    </>
  );
}

export function Recordings() {
  return (
    <>
      <Heading
        title="Recordings"
        below="Network traffic that was saved, so that a run can be replayed offline."
      />
      <PagedTable<Schemas["Recording"]>
        label="Recordings"
        path={RECORDINGS}
        empty="No recordings yet. A sandbox makes one if its network policy has “record”."
        rowKey="name"
        columns={{
          Name: ({ name }) => <a href={`#/recordings/${name}`}>{name}</a>,
          Exchanges: (recording) => recording.exchanges,
          Size: (recording) => bytes(recording.size_bytes),
          Created: ({ created_at }) => created_at && <Time at={created_at} />,
        }}
        actions={Actions}
      />
    </>
  );
}

export function RecordingPage({ id: name }: { id: string }) {
  return (
    <>
      <Heading title={name} below="The lookups and requests in this recording." />
      <PagedTable<Schemas["RecordedExchange"]>
        label="Exchanges"
        path={`${RECORDINGS}/${name}/exchanges`}
        empty="It is empty."
        columns={{
          Request: ({ method, url }) => (
            <code class="clamped">
              {method} {url}
            </code>
          ),
          Status: (exchange) => exchange.status,
          Size: (exchange) => bytes(exchange.body_bytes),
          Time: (exchange) => <Time at={exchange.time} exact />,
        }}
      />
    </>
  );
}
