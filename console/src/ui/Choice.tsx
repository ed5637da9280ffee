import { setQuery, useParameter } from "../lib/route";

interface Props {
  label: string;
  /** The name under which the address keeps the choice. */
  parameter: string;
  /** Each value with its text. The empty value is the default. */
  options: [value: string, text: string][];
}

export function Choice({ label, parameter, options }: Props) {
  return (
    <select
      aria-label={label}
      value={useParameter(parameter) || options[0]?.[0]}
      onChange={(event) => setQuery({ [parameter]: event.currentTarget.value })}
    >
      {options.map(([value, text]) => (
        <option value={value}>{text}</option>
      ))}
    </select>
  );
}
