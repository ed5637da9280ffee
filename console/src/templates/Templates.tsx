import type { Template } from "space-sdk";
import { tagsOf, TEMPLATES } from "../api/templates";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Builds } from "./Builds";
import { NewBuild } from "./NewBuild";

export function Templates() {
  return (
    <>
      <Heading title="Templates" below="The images that sandboxes start from.">
        <NewBuild />
      </Heading>
      <PagedTable<Template>
        label="Templates"
        path={TEMPLATES}
        empty="No templates yet."
        rowKey="name"
        columns={{
          Name: ({ name }) => <a href={`#/templates/${name}`}>{name}</a>,
          Description: ({ description }) => description,
          Owner: ({ system }) => (system ? "system" : "organisation"),
          Tags: (template) => tagsOf(template).join(", "),
          Releases: ({ variants }) => variants.length,
        }}
      />
      <Builds path="/v1/template-builds" />
    </>
  );
}
