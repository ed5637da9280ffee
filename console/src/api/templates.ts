import type { Build, Template } from "space-sdk";
import { api } from "./client";

export const TEMPLATES = "/v1/templates";

/** Returns all that a sandbox can start from. A system template is built on its first use. */
export async function usableReferences(): Promise<string[]> {
  return (await api().list<Template>(TEMPLATES)).data.flatMap((template) =>
    (template.system ? ["latest"] : tagsOf(template)).map((tag) =>
      tag === "latest" ? template.name : `${template.name}:${tag}`,
    ),
  );
}

export function tagsOf(template: Template): string[] {
  return template.variants.flatMap((release) => release.tags);
}

export function stateOf(build: Build): string {
  return build.cancelled ? "cancelled" : build.state;
}
