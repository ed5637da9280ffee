import type { Abortable, Api, Limited } from "./api.js";
import { NotFoundError } from "./errors.js";
import { ignoring } from "./failures.js";
import type { Delivery, Schemas, Webhook } from "./models.js";
import { segment } from "./wire.js";

const PATH = "/v1/webhooks";

export type WebhookOptions = Abortable & Omit<Schemas["CreateWebhook"], "url">;

export interface DeliveryFilter extends Limited {
  state?: "pending" | "succeeded" | "failed";
}

/** Addresses to which the server posts events. Methods accept a Webhook or its id. */
export class Webhooks {
  constructor(private readonly api: Api) {}

  /** Adds a webhook for these `types` of event, or for all. Only this result has its secret. */
  create(
    url: string,
    { signal, ...fields }: WebhookOptions = {},
  ): Promise<Webhook & { secret: string }> {
    return this.api.call("POST", PATH, { body: { url, ...fields }, signal });
  }

  async get(webhook: Webhook | string, { signal }: Abortable = {}): Promise<Webhook> {
    return this.api.get(pathOf(webhook), { signal });
  }

  async update(
    webhook: Webhook | string,
    { signal, ...body }: Abortable & Schemas["UpdateWebhook"],
  ): Promise<Webhook> {
    return this.api.call("PATCH", pathOf(webhook), { body, signal });
  }

  async delete(webhook: Webhook | string, { signal }: Abortable = {}): Promise<void> {
    await this.api.call("DELETE", pathOf(webhook), { signal }).catch(ignoring(NotFoundError));
  }

  /** Lists deliveries, newest first. */
  async deliveries(
    webhook: Webhook | string,
    { state, limit, signal }: DeliveryFilter = {},
  ): Promise<Delivery[]> {
    const path = `${pathOf(webhook)}/deliveries`;
    return (await this.api.list<Delivery>(path, { query: { state }, limit, signal })).data;
  }

  /** Sends a delivery again now, whatever its state. */
  async retry(
    webhook: Webhook | string,
    delivery: Delivery,
    { signal }: Abortable = {},
  ): Promise<void> {
    const path = `${pathOf(webhook)}/deliveries/${segment(delivery.id)}:retry`;
    await this.api.call("POST", path, { signal });
  }

  async list({ signal }: Abortable = {}): Promise<Webhook[]> {
    return (await this.api.list<Webhook>(PATH, { signal })).data;
  }
}

function pathOf(webhook: Webhook | string): string {
  return `${PATH}/${segment(typeof webhook === "string" ? webhook : webhook.id)}`;
}
