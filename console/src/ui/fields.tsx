// Form fields that several forms share.
import { usableReferences } from "../api/templates";
import { useQuery } from "../lib/query";
import { Field, type Values } from "./Form";
import { Problem } from "./Loaded";

export function TemplateField({ name }: { name: string }) {
  const { data: references = [], error } = useQuery("templates", usableReferences, "once");
  // Every server has the `seed` template, so the form can be submitted before the list has loaded.
  return (
    <>
      <Field label="Template">
        <select name={name}>
          {[...new Set(["seed", ...references])].map((reference) => (
            <option>{reference}</option>
          ))}
        </select>
      </Field>
      <Problem message={error} />
    </>
  );
}

export function SizeFields() {
  return (
    <div class="pair">
      <Field label="vCPUs" name="vcpu" type="number" placeholder="Default" />
      <Field label="Memory (MiB)" name="memory_mib" type="number" placeholder="Default" />
    </div>
  );
}

export function sizeOf(values: Values) {
  return { vcpu: values.number("vcpu"), memory_mib: values.number("memory_mib") };
}

export function HostsField(props: { label: string; name: string; required?: boolean }) {
  return (
    <Field
      {...props}
      placeholder="example.com *.example.org"
      hint="Domains, wildcards, addresses or ranges, with spaces between them."
    />
  );
}
