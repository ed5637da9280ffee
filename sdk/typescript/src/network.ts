import type { Abortable, Api } from "./api.js";
import type { EgressDecision } from "./models.js";
import { type AnyPolicy, policyDocument } from "./policy.js";

/** A sandbox's outgoing traffic: its network policy and its egress log. */
export class Network {
  constructor(
    private readonly api: Api,
    private readonly sandboxPath: string,
  ) {}

  /** Replaces the whole policy, and cuts the connections that the new one does not allow. */
  async setPolicy(policy: AnyPolicy, { signal }: Abortable = {}): Promise<void> {
    const body = { network_policy: { mode: "set", policy: policyDocument(policy) } };
    await this.api.operate("PATCH", this.sandboxPath, { body, signal });
  }

  /** Returns the last 500 decisions to allow or deny traffic, oldest first. */
  async log({ signal }: Abortable = {}): Promise<EgressDecision[]> {
    return (await this.api.list<EgressDecision>(`${this.sandboxPath}/egress-log`, { signal })).data;
  }
}
