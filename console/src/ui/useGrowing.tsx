import { useState } from "preact/hooks";
import { counted } from "../lib/format";
import { Button } from "./Button";

/** Returns the start of a long list, and the button that shows more of it if there is more. */
export function useGrowing<T>(items: T[], step: number, noun: string) {
  const [count, setCount] = useState(step);
  const left = items.length - count;
  const more = left > 0 && (
    <Button label={`Show more (${counted(left, noun)} left)`} onClick={() => setCount(2 * count)} />
  );
  return [items.slice(0, count), more] as const;
}
