function controlNamed(form: HTMLFormElement, name: string): HTMLInputElement | null {
  return form.querySelector(`.field [name="${CSS.escape(name)}"]`);
}

function labelOf(control: HTMLInputElement): string {
  return control.closest(".field")?.querySelector("label > span")?.textContent ?? control.name;
}

/**
 * Rewords an error of the API with a form's own labels, and moves the focus to the field at fault.
 *
 * The API's message starts with the field's path, such as `resources.memory_mib`. A form's control
 * is named after one step of that path.
 */
export function inTermsOf(form: HTMLFormElement, message: string): string {
  return message.replace(/^[a-z][\w.[\]]*(?= )|\b[a-z]+(_[a-z]+)+\b/g, (path) => {
    const steps = path.split(/\W+/).filter(Boolean).reverse();
    const control = steps.map((step) => controlNamed(form, step)).find(Boolean);
    control?.focus();
    return control ? `“${labelOf(control)}”` : path;
  });
}
