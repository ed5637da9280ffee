import type { Build, Schemas } from "space-sdk";
import { api } from "../api/client";
import { TEMPLATES } from "../api/templates";
import { draftProps, keepDraft } from "../lib/drafts";
import { DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";

type Source = "import" | "dockerfile";

/** The props of a field whose text is offered again, so that a failed build can be mended. */
function remembering(source: Source, template: string, first = "") {
  return { name: source, required: true, ...draftProps(`${source}:${template}`, first) };
}

function ImageField({ template }: { template: string }) {
  return (
    <Field label="Image" placeholder="python:3.13-slim" {...remembering("import", template)} />
  );
}

function DockerfileField({ template }: { template: string }) {
  return (
    <Field label="Dockerfile" hint="To COPY files of your own, use “space template build”.">
      <textarea
        rows={8}
        spellcheck={false}
        {...remembering("dockerfile", template, "FROM template://seed\n")}
      />
    </Field>
  );
}

/** The buttons that make a new release. Without `template`, their dialogs ask for its name. */
export function NewBuild({ template = "" }: { template?: string }) {
  const nameField = !template && <Field label="Template name" name="name" required />;
  const start = async (values: Values, source: Source, body: Schemas["CreateBuild"]) => {
    const name = template || encodeURIComponent(values.text("name").trim());
    const build = await api().call<Build>("POST", `${TEMPLATES}/${name}/builds`, { body });
    keepDraft(`${source}:`, undefined);
    keepDraft(`${source}:${name}`, values.text(source));
    location.hash = `#/templates/${name}/${build.job_id}`;
  };
  const imageOf = (values: Values) =>
    values
      .text("import")
      .trim()
      .replace(/^(docker:\/\/)?/, "docker://");
  return (
    <>
      <DialogButton
        label="Import"
        title="Import an image"
        submit={(values) =>
          start(values, "import", { import: imageOf(values), login: loginOf(values) })
        }
      >
        {nameField}
        <ImageField template={template} />
        <div class="pair">
          <Field label="Registry user" name="username" placeholder="Optional" />
          <Field
            label="Registry password"
            name="password"
            type="password"
            autocomplete="new-password"
          />
        </div>
      </DialogButton>
      <DialogButton
        label="Build"
        title="Build from a Dockerfile"
        kind="primary"
        submit={(values) => start(values, "dockerfile", { dockerfile: values.text("dockerfile") })}
      >
        {nameField}
        <DockerfileField template={template} />
      </DialogButton>
    </>
  );
}

function loginOf(values: Values) {
  const username = values.optional("username");
  return username ? { username, password: values.text("password") } : undefined;
}
