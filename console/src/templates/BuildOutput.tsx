import { useEffect } from "preact/hooks";
import type { Build, Schemas } from "space-sdk";
import { api } from "../api/client";
import { stateOf } from "../api/templates";
import { shortId } from "../lib/format";
import { refresh, useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { Toolbar } from "../ui/Heading";
import { Loaded, Problem } from "../ui/Loaded";
import { Output } from "../ui/Output";

function isActive(build: Build): boolean {
  return build.state === "pending" || build.state === "running";
}

/** Returns `log` with the build's new lines appended. A finished build has no more lines. */
async function extend(path: string, log?: Schemas["BuildLog"]): Promise<Schemas["BuildLog"]> {
  if (log && !isActive(log.build)) return log;
  const lines = [...(log?.lines ?? [])];
  for (;;) {
    const page = await api().get<Schemas["BuildLog"]>(`${path}/logs?offset=${lines.length}`);
    if (page.lines.length === 0) return { ...page, lines };
    lines.push(...page.lines);
  }
}

export function BuildOutput({ path }: { path: string }) {
  const query = useQuery<Schemas["BuildLog"]>(path, (log) => extend(path, log), 500);
  // The page's tables load less often, and must not contradict this.
  useEffect(refresh, [query.data?.build.state]);
  return (
    <Loaded query={query}>
      {({ build, lines }) => (
        <>
          <Toolbar title={`Build ${shortId(build.job_id)}`}>
            <Badge state={stateOf(build)} />
            {isActive(build) && (
              <ActionButton
                label="Cancel build"
                action={() => api().call("POST", `${path}:cancel`)}
              />
            )}
          </Toolbar>
          <Problem message={build.cancelled ? null : build.error} />
          <Output label="Build log" text={lines.map((line) => line.text).join("\n")} />
        </>
      )}
    </Loaded>
  );
}
