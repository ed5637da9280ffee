import { useRef } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { Changes } from "../changes/Changes";
import { counted } from "../lib/format";
import { refresh, useQuery } from "../lib/query";
import { useParameter } from "../lib/route";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Choice";
import { Toolbar } from "../ui/Heading";
import { Empty, Loaded } from "../ui/Loaded";
import { type Activity, entriesOf, type Entry, hasFailed, hostOf, loadActivity } from "./activity";
import { EntryRow, isWorthShowing } from "./entries";

const PAGE_COMMANDS = 200;

const FILTERS: Record<string, { text: string; keeps: (entry: Entry) => boolean }> = {
  "": { text: "Everything", keeps: isWorthShowing },
  failed: {
    text: "Failed commands",
    keeps: (entry) => "command" in entry && hasFailed(entry.command),
  },
  network: {
    text: "Network",
    keeps: (entry) => "decisions" in entry && entry.decisions.length > 0,
  },
};

function Summary({ commands, hasMore, decisions, networkNote }: Activity) {
  const failed = commands.filter(hasFailed).length;
  const hosts = (verdict: string) =>
    new Set(decisions.filter((each) => each.verdict === verdict).map(hostOf)).size;
  return (
    <p class="summary">
      <span>
        {hasMore && "The last "}
        {counted(commands.length, "command")}
      </span>
      {failed > 0 && <span class="bad">{failed} failed</span>}
      {networkNote ? (
        <span class="muted">{networkNote}</span>
      ) : (
        <span>{counted(hosts("allow"), "host")} allowed</span>
      )}
      {hosts("deny") > 0 && <span class="bad">{hosts("deny")} denied</span>}
    </p>
  );
}

/** A reviewer must not take a record that has lost its start for a whole one. */
function Gaps({ commands: [command], hasMore, decisions: [decision] }: Activity) {
  const lost = [
    command && !hasMore && command.number > 1 && counted(command.number - 1, "older command"),
    decision && decision.sequence > 1 && counted(decision.sequence - 1, "older network decision"),
  ].filter(Boolean);
  return lost.length > 0 && <p class="muted">No longer kept: {lost.join(" and ")}.</p>;
}

/** The screen on which a person approves an agent's work: what it did, and what came of it. */
export function Timeline({ sandbox }: { sandbox: SandboxInfo }) {
  const limit = useRef(PAGE_COMMANDS);
  const query = useQuery<Activity>(sandbox.id, (known) =>
    loadActivity(sandbox, limit.current, known),
  );
  const keeps = FILTERS[useParameter("show")]?.keeps ?? isWorthShowing;
  const showOlder = () => {
    limit.current += PAGE_COMMANDS;
    refresh();
  };
  return (
    <Loaded query={query}>
      {(activity) => {
        const entries = entriesOf(activity).filter(keeps);
        return (
          <div class="review">
            <section aria-label="Activity">
              <Toolbar title="Activity">
                <Choice
                  label="Show"
                  parameter="show"
                  options={Object.entries(FILTERS).map(([value, { text }]) => [value, text])}
                />
              </Toolbar>
              <Summary {...activity} />
              {entries.length === 0 && (
                <Empty>Nothing of this kind{activity.hasMore && " among these"}.</Empty>
              )}
              <ol class="timeline">
                {entries.map((entry) => (
                  <EntryRow key={entry.key} sandbox={sandbox} entry={entry} />
                ))}
              </ol>
              {activity.hasMore && <Button label="Show older" onClick={showOlder} />}
              <Gaps {...activity} />
            </section>
            <Changes
              sandbox={sandbox}
              checkpoints={activity.checkpoints}
              commands={activity.commands}
            />
          </div>
        );
      }}
    </Loaded>
  );
}
