import type { Template } from "space-sdk";
import { api } from "./client";

export const TEMPLATES = "/v1/templates";

/** Returns the templates that have a tagged release, and so can start a sandbox. */
export async function usableTemplates(): Promise<Template[]> {
  return (await api().list<Template>(TEMPLATES)).data.filter(
    (template) => tagsOf(template).length > 0,
  );
}

export function tagsOf(template: Template): string[] {
  return template.variants.flatMap((release) => release.tags);
}
