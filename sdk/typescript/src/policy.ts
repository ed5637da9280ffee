// Network policies, which say what a sandbox may connect to.
import { InvalidRequestError } from "./errors.js";
import type { Credential, Schemas } from "./models.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

/** Entries are domains, `*.domains`, addresses and ranges. */
export interface NetworkPolicy {
  allow?: readonly string[];
  deny?: readonly string[];
  /** Each credential's hosts are allowed too, and get its header on every HTTPS request. */
  credentials?: readonly Credential[];
  allowByDefault?: boolean;
  /** Unless this is false, TLS is intercepted wherever names decide. */
  intercept?: boolean;
  /** The hosts whose TLS is not intercepted. */
  exempt?: readonly string[];
  /** The name of a recording to make. */
  record?: string;
  /** The name of a recording to answer from. It needs no `allow`. */
  replay?: string;
}

/** A policy, or the API's own document, which is told apart by its `egress`. */
export type AnyPolicy = NetworkPolicy | (Schemas["NetworkPolicy"] & { egress: object });

/** Returns a policy as the JSON document that the API takes. */
export function policyDocument(policy: AnyPolicy): Schemas["NetworkPolicy"] {
  if ("egress" in policy) return policy;
  const { allow = [], deny = [], credentials = [], exempt = [], record, replay } = policy;
  const allowed = new Set([...allow, ...credentials.flatMap((credential) => credential.hosts)]);
  const isOpen = policy.allowByDefault || (replay && allow.length === 0);
  const interception = credentials.length > 0 ? "credential_hosts" : undefined;
  return {
    tls_interception: policy.intercept === false ? "off" : interception,
    record,
    replay,
    egress: {
      default_action: isOpen ? "allow" : "deny",
      allow: [...allowed].map(destinationOf),
      deny: deny.map(destinationOf),
    },
    tls_interception_exemptions: exempt.map(destinationOf),
    network_credential_rules: credentials.flatMap(rulesOf),
  };
}

/** Tells what kind of destination an entry is. The server validates it. */
export function destinationOf(entry: string): Schemas["Destination"] {
  if (/^([\d.]+|[\da-f.]*:[\da-f.]*:[\da-f.:]*)(\/\d+)?$/i.test(entry))
    return entry.includes("/") ? { cidr: entry } : { ip: entry };
  return entry.startsWith("*.") ? { wildcard_domain: entry } : { domain: entry };
}

function rulesOf(credential: Credential): Schemas["CredentialRule"][] {
  const { credential_reference_id: id, header_name, hosts } = credential;
  if (hosts.length === 0)
    throw new InvalidRequestError(`the credential ${id} names no host to send it to`);
  return hosts.map((host, number) => ({
    rule_id: `${id}-${number}`,
    destination: { exact_host: host },
    supported_http_methods: METHODS,
    credential_header_bindings: [{ header_name, credential_reference_id: id }],
  }));
}
