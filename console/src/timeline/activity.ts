// Loads all that has happened in a sandbox, and puts it in order. None of it wakes the sandbox.
import type { Checkpoint, CommandRecord, EgressDecision, SandboxInfo, SpaceEvent } from "space-sdk";
import { api, handleOf } from "../api/client";
import { getPolicy } from "../api/network";
import { messageOf } from "../lib/format";

export interface Activity {
  /** The newest commands, oldest first. */
  commands: CommandRecord[];
  /** There are older commands than these. */
  hasMore: boolean;
  checkpoints: Checkpoint[];
  decisions: EgressDecision[];
  /** Why `decisions` may be missing some. */
  networkNote: string | undefined;
  events: SpaceEvent[];
}

export type Entry = { key: string; at: string } & (
  | { command: CommandRecord; decisions: EgressDecision[] }
  | { decisions: EgressDecision[] }
  | { checkpoint: Checkpoint }
  | { event: SpaceEvent }
);

/** The log is on the sandbox's node. If that is away, the rest of the timeline is still there. */
async function loadDecisions(sandbox: SandboxInfo) {
  try {
    const [decisions, policy] = await Promise.all([
      handleOf(sandbox).network.log(),
      getPolicy(sandbox),
    ]);
    const networkNote = policy
      ? undefined
      : "It has no network policy, so it reaches nothing, and its attempts are not logged.";
    return { decisions, networkNote };
  } catch (error) {
    return { decisions: [], networkNote: `Network decisions are missing: ${messageOf(error)}` };
  }
}

export async function loadActivity(
  sandbox: SandboxInfo,
  limit: number,
  known?: Activity,
): Promise<Activity> {
  const handle = handleOf(sandbox);
  const query = { sandbox_id: sandbox.id, after: known?.events.at(-1)?.sequence };
  const [commands, checkpoints, network, events] = await Promise.all([
    handle.history({ limit: limit + 1 }),
    handle.checkpoints.list(),
    loadDecisions(sandbox),
    api().list<SpaceEvent>("/v1/events", { query }),
  ]);
  return {
    commands: commands.slice(-limit),
    hasMore: commands.length > limit,
    checkpoints,
    ...network,
    events: [...(known?.events ?? []), ...events.data],
  };
}

export function hasFailed({ state, exit_code, terminal }: CommandRecord): boolean {
  // A shell exits with the code of whatever was typed last, which says nothing.
  return state === "not_started" || (!terminal && Boolean(exit_code));
}

export function hostOf({ name, address }: EgressDecision): string {
  return name ?? address ?? "";
}

/** The gateway does not know which process has connected, so this goes by the time alone. */
function wasRunning(command: CommandRecord, time: string): boolean {
  const at = Date.parse(time);
  return (
    Date.parse(command.started_at) <= at &&
    (!command.ended_at || at <= Date.parse(command.ended_at))
  );
}

/** Returns the entries, newest first. Network decisions go with the newest command that ran. */
export function entriesOf({
  commands,
  hasMore,
  checkpoints,
  decisions,
  events,
}: Activity): Entry[] {
  const runs = commands.map((command) => ({
    key: `command ${command.number}`,
    at: command.started_at,
    command,
    decisions: [] as EgressDecision[],
  }));
  const others: Entry[] = [
    ...checkpoints.map((checkpoint) => ({
      key: checkpoint.id,
      at: checkpoint.created_at,
      checkpoint,
    })),
    ...events.map((event) => ({ key: event.id, at: event.timestamp, event })),
  ];
  for (const decision of decisions) {
    const run = runs.findLast(({ command }) => wasRunning(command, decision.time));
    if (run) run.decisions.push(decision);
    else
      others.push({
        key: `decision ${decision.sequence}`,
        at: decision.time,
        decisions: [decision],
      });
  }

  // Whatever is older than the loaded commands would look as if no command had come with it.
  const start = hasMore ? Date.parse(runs[0]?.at ?? "") : 0;
  const sorted = [...others, ...runs]
    .filter(({ at }) => Date.parse(at) >= start)
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return joinDecisions(sorted).reverse();
}

function joinDecisions(entries: Entry[]): Entry[] {
  const onlyDecisions = (entry?: Entry) =>
    entry && "decisions" in entry && !("command" in entry) ? entry.decisions : undefined;
  return entries.reduce<Entry[]>((joined, entry) => {
    const [earlier, later] = [onlyDecisions(joined.at(-1)), onlyDecisions(entry)];
    if (earlier && later) earlier.push(...later);
    else joined.push(entry);
    return joined;
  }, []);
}
