import type { Build, Schemas } from "space-sdk";
import { api } from "../api/client";
import { TEMPLATES } from "../api/templates";
import { DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";

/** The buttons that make a new release. Without `template`, their dialogs ask for its name. */
export function NewBuild({ template }: { template?: string }) {
  const nameField = !template && <Field label="Template name" name="name" required />;
  const start = async (values: Values, body: Schemas["CreateBuild"]) => {
    const name = template ?? encodeURIComponent(values.text("name").trim());
    const build = await api().call<Build>("POST", `${TEMPLATES}/${name}/builds`, { body });
    location.hash = `#/templates/${name}/${build.job_id}`;
  };
  return (
    <>
      <DialogButton
        label="Import"
        title="Import an image"
        submit={(values) =>
          start(values, {
            import: values
              .text("image")
              .trim()
              .replace(/^(docker:\/\/)?/, "docker://"),
          })
        }
      >
        {nameField}
        <Field label="Image" name="image" placeholder="python:3.13-slim" required />
      </DialogButton>
      <DialogButton
        label="Build"
        title="Build from a Dockerfile"
        kind="primary"
        submit={(values) => start(values, { dockerfile: values.text("dockerfile") })}
      >
        {nameField}
        <Field label="Dockerfile" hint="To COPY files of your own, use “space template build”.">
          <textarea
            name="dockerfile"
            rows={8}
            spellcheck={false}
            defaultValue={"FROM template://seed\n"}
            required
          />
        </Field>
      </DialogButton>
    </>
  );
}
