import type { SandboxInfo, Schemas } from "space-sdk";
import { api } from "../api/client";
import { pathOf } from "../api/sandboxes";
import { bytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Chart, WINDOW_MS } from "../ui/Chart";

type Sample = Schemas["Stats"] & { time: number };

// Metrics are polled instead of streamed, because a browser allows only six connections to a server
// across all its tabs.
async function addSample(sandbox: SandboxInfo, samples: Sample[] = []): Promise<Sample[]> {
  // Skip samples that are too close together: one late response would look like a CPU spike.
  if (performance.now() - (samples.at(-1)?.time ?? -Infinity) < 500) return samples;
  const stats = await api().get<Schemas["Stats"]>(`${pathOf(sandbox)}/stats`);
  const time = performance.now();
  // If the CPU counter went down, the sandbox has a new machine, so drop the older samples.
  const recent = samples.filter(
    (old) => time - old.time <= WINDOW_MS + 1000 && old.cpu_usage_usec <= stats.cpu_usage_usec,
  );
  return [...recent, { ...stats, time }];
}

/** Returns the CPU use between consecutive samples, in percent of one processor. */
function cpuUse(samples: Sample[]) {
  return samples.flatMap(({ time, cpu_usage_usec }, index) => {
    const before = samples[index - 1];
    if (!before) return [];
    return { time, value: (cpu_usage_usec - before.cpu_usage_usec) / (time - before.time) / 10 };
  });
}

export function Metrics({ sandbox }: { sandbox: SandboxInfo }) {
  const { data: samples = [] } = useQuery<Sample[]>(
    sandbox.id,
    (earlier) => addSample(sandbox, earlier),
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
