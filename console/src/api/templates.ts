import { list } from "./client";
import type { Template } from "./types";

export const TEMPLATES = "/v1/templates";

/** Those that a sandbox can start from now. */
export async function usableTemplates(): Promise<Template[]> {
  return (await list<Template>(TEMPLATES)).data.filter((template) => tagsOf(template).length > 0);
}

export function tagsOf(template: Template): string[] {
  return template.variants.flatMap((release) => release.tags);
}
