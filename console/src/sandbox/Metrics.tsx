import { get } from "../api/client";
import { pathOf } from "../api/sandboxes";
import type { Sandbox, Stats } from "../api/types";
import { bytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Chart, WINDOW_MS } from "../ui/Chart";

type Sample = Stats & { time: number };

// Polled, not streamed: a browser keeps six connections to a server, for all its tabs together.
async function addSample(sandbox: Sandbox, samples: Sample[] = []): Promise<Sample[]> {
  // Over a short time, one late answer would look like a burst of work.
  if (performance.now() - (samples.at(-1)?.time ?? -Infinity) < 500) return samples;
  const stats = await get<Stats>(`${pathOf(sandbox)}/stats`);
  const time = performance.now();
  // A counter that has fallen belongs to a new machine.
  const recent = samples.filter(
    (old) => time - old.time <= WINDOW_MS + 1000 && old.cpu_usage_usec <= stats.cpu_usage_usec,
  );
  return [...recent, { ...stats, time }];
}

/** In percent of one processor, between each sample and the one before. */
function cpuUse(samples: Sample[]) {
  return samples.flatMap(({ time, cpu_usage_usec }, index) => {
    const before = samples[index - 1];
    if (!before) return [];
    return { time, value: (cpu_usage_usec - before.cpu_usage_usec) / (time - before.time) / 10 };
  });
}

export function Metrics({ sandbox }: { sandbox: Sandbox }) {
  const running = sandbox.state === "running";
  const { data: samples = [] } = useQuery<Sample[]>(
    String(running),
    async (earlier) => (running ? addSample(sandbox, earlier) : []),
    1000,
  );
  const latest = samples.at(-1);
  const [quota = 1, period = 1] = latest?.cpu_max.split(" ").map(Number) ?? [];
  return (
    <div class="pair">
      <Chart
        label="CPU"
        points={cpuUse(samples)}
        limit={(100 * quota) / period}
        format={(percent) => `${Math.round(percent)}%`}
      />
      <Chart
        label="Memory"
        points={samples.map(({ time, memory_current }) => ({ time, value: memory_current }))}
        limit={latest?.memory_max ?? 1}
        format={bytes}
      />
    </div>
  );
}
