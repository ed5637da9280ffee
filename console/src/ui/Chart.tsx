export const WINDOW_MS = 60_000;

interface Props {
  label: string;
  /** Oldest first, with times in milliseconds. */
  points: { time: number; value: number }[];
  limit: number;
  format: (value: number) => string;
}

/** Plots the last minute of a metric, on a scale from zero to its limit. */
export function Chart({ label, points, limit, format }: Props) {
  const last = points.at(-1);
  // The host's figures include the engine's overhead, so a value can exceed the guest's limit.
  const top = Math.max(limit, ...points.map((point) => point.value));
  const x = (time: number) => 100 + ((time - (last?.time ?? 0)) / WINDOW_MS) * 100;
  const line = points.map(({ time, value }) => `${x(time)},${100 - (value / top) * 100}`).join(" ");
  return (
    <figure class="card chart" aria-label={label}>
      <figcaption>
        <span>{label}</span>
        <strong>{last ? format(last.value) : "–"}</strong>
        {last && <small>of {format(limit)}</small>}
      </figcaption>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden>
        <path d="M0 0H100M0 50H100M0 100H100" />
        {points[0] && <polygon points={`${x(points[0].time)},100 ${line} 100,100`} />}
        <polyline points={line} />
      </svg>
    </figure>
  );
}
