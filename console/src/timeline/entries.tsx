import type { Checkpoint, CommandRecord, EgressDecision, SandboxInfo, SpaceEvent } from "space-sdk";
import { ruleText } from "../api/network";
import { labelOf, linkTo } from "../api/sandboxes";
import { bytes, commandLine, counted, duration, visible } from "../lib/format";
import { Badge, type Tone } from "../ui/Badge";
import { Facts } from "../ui/Facts";
import { Fold } from "../ui/Fold";
import { Problem } from "../ui/Loaded";
import { Output } from "../ui/Output";
import { Time } from "../ui/Time";
import { type Entry, hasFailed, hostOf } from "./activity";

// The server keeps this much of a command's output.
const TAIL_BYTES = 4096;

const CAUSES: Record<string, string> = {
  timeout: "timed out",
  out_of_memory: "out of memory",
  sandbox_stopped: "sandbox stopped",
  unknown: "outcome unknown",
};

function outcomeOf(command: CommandRecord): { state: string; tone: Tone } {
  const { state, cause, exit_code, signal } = command;
  if (state === "running") return { state, tone: "busy" };
  if (state === "not_started") return { state: "did not start", tone: "bad" };
  const text = CAUSES[cause ?? ""] ?? (signal ? `signal ${signal}` : `exit ${String(exit_code)}`);
  return { state: text, tone: hasFailed(command) ? "bad" : exit_code === 0 ? "good" : "quiet" };
}

/** Shows each host once for each verdict, with what was denied first. */
function Decisions({ decisions }: { decisions: EgressDecision[] }) {
  const groups = new Map<string, EgressDecision[]>();
  for (const each of decisions) {
    const key = `${each.verdict} ${hostOf(each)}`;
    groups.set(key, [...(groups.get(key) ?? []), each]);
  }
  const lines = [...groups].sort(
    ([a], [b]) => Number(b.startsWith("deny")) - Number(a.startsWith("deny")),
  );
  return lines.map(([key, group]) => {
    const last = group.at(-1);
    if (!last) return null;
    const total = (field: "sent_bytes" | "received_bytes") =>
      bytes(group.reduce((sum, each) => sum + each[field], 0));
    const isDenied = last.verdict === "deny";
    const connections = group.filter((each) => each.protocol !== "dns").length;
    const traffic = connections
      ? `${counted(connections, "connection")}, ↑ ${total("sent_bytes")} ↓ ${total("received_bytes")}`
      : "only looked up";
    return (
      <p key={key} class="decision">
        <Badge state={isDenied ? "denied" : "allowed"} tone={isDenied ? "bad" : "calm"} />{" "}
        {hostOf(last)}{" "}
        <small>{isDenied ? `by ${ruleText(last.rule)}` : (last.error ?? traffic)}</small>
      </p>
    );
  });
}

function Command({ sandbox, command }: { sandbox: SandboxInfo; command: CommandRecord }) {
  const { terminal, started_at, ended_at, output_tail, output_bytes } = command;
  const summary = (
    <>
      <code>
        {terminal && <span class="muted">Terminal: </span>}
        {commandLine(command.command)}
      </code>
      <small>{ended_at && duration(Date.parse(ended_at) - Date.parse(started_at))}</small>
      <Badge {...outcomeOf(command)} />
    </>
  );
  const terminalLink = linkTo(sandbox, "terminal", { terminal: command.process_id });
  return (
    <Fold class="command" summary={summary} startsOpen={hasFailed(command)}>
      <Problem message={command.error} />
      {output_tail && <Output label={`Output of command ${command.number}`} text={output_tail} />}
      <Facts
        facts={[
          ["User", command.user],
          ["Folder", visible(command.cwd ?? "")],
          ["Variables", command.env_names.join(", ")],
          [
            "Output",
            output_bytes > TAIL_BYTES
              ? `the end of ${bytes(output_bytes)}`
              : output_bytes === 0 && "none",
          ],
          [
            "Command",
            command.command_truncated
              ? "cut short"
              : command.command_masked && "variables' values left out",
          ],
          ["Terminal", terminal && !ended_at && <a href={terminalLink}>Open</a>],
        ]}
      />
    </Fold>
  );
}

function Saved({ sandbox, checkpoint }: { sandbox: SandboxInfo; checkpoint: Checkpoint }) {
  return (
    <p>
      Checkpoint <strong>{labelOf(checkpoint)}</strong> ·{" "}
      <a href={linkTo(sandbox, "timeline", { since: checkpoint.id })}>Changes since</a>
    </p>
  );
}

const EVENTS: Record<string, string> = {
  "sandbox.created": "Created",
  "sandbox.running": "Running again",
  "sandbox.paused": "Paused",
  "sandbox.suspended": "Suspended",
  "sandbox.stopped": "Stopped",
  "sandbox.failed": "Failed",
  "sandbox.updated": "Settings changed",
  "sandbox.rolled_back": "Rolled back",
  "sandbox.action_failed": "An automatic action failed",
};

/** The first start and the checkpoints have entries of their own. */
export function isWorthShowing(entry: Entry): boolean {
  return (
    !("event" in entry) ||
    (entry.event.type in EVENTS &&
      !(entry.event.type === "sandbox.running" && entry.event.data.previous_state === "creating"))
  );
}

function Change({ event: { type, data } }: { event: SpaceEvent }) {
  const cause = data.cause === "request" ? undefined : data.cause?.replaceAll("_", " ");
  return <p class="muted">{[EVENTS[type], data.message ?? cause].filter(Boolean).join(": ")}</p>;
}

function toneOf(entry: Entry): Tone {
  if ("command" in entry) return outcomeOf(entry.command).tone;
  return "checkpoint" in entry ? "calm" : "quiet";
}

export function EntryRow({ sandbox, entry }: { sandbox: SandboxInfo; entry: Entry }) {
  return (
    <li class={toneOf(entry)}>
      <Time at={entry.at} exact />
      <div>
        {"command" in entry && <Command sandbox={sandbox} command={entry.command} />}
        {"decisions" in entry && <Decisions decisions={entry.decisions} />}
        {"checkpoint" in entry && <Saved sandbox={sandbox} checkpoint={entry.checkpoint} />}
        {"event" in entry && <Change event={entry.event} />}
      </div>
    </li>
  );
}
