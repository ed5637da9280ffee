import { list } from "./client";
import type { Template } from "./types";

export const TEMPLATES = "/v1/templates";

/** Returns the templates that have a tagged release, and so can start a sandbox. */
export async function usableTemplates(): Promise<Template[]> {
  return (await list<Template>(TEMPLATES)).data.filter((template) => tagsOf(template).length > 0);
}

export function tagsOf(template: Template): string[] {
  return template.variants.flatMap((release) => release.tags);
}
