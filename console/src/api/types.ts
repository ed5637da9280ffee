// The API's resources, with only the fields that the console uses.

export interface Sandbox {
  id: string;
  name: string | null;
  state: string;
  runtime: string;
  template: string;
  metadata: Record<string, string | number | boolean>;
  failure_message: string | null;
  created_at: string;
}

export interface Operation {
  id: string;
  state: string;
  progress_message: string;
  completed_at: string | null;
  result: { results?: { sandbox_id: string; error: string | null }[] } | null;
}

export interface Stats {
  /** The cgroup's CPU quota and period in microseconds, as in "100000 100000". */
  cpu_max: string;
  cpu_usage_usec: number;
  memory_current: number;
  memory_max: number;
}

export interface Process {
  process_id: string;
  pid: number;
  command: string[];
  cwd: string;
  user: string;
}

export interface FileEntry {
  path: string;
  name: string;
  file_type: "file" | "directory" | "symlink" | "other";
  size_bytes: number;
  mode: number;
  modified_at: string;
  symlink_target: string | null;
}

export interface Snapshot {
  id: string;
  label: string | null;
  retention_tier: string;
  size_bytes: number;
  created_at: string;
}

export interface Changes {
  files: { path: string; kind: string; file_type: string; size_bytes: number }[];
  total: number;
}

/** A destination in a network policy. Exactly one key is set. */
export type Destination = Partial<Record<"domain" | "wildcard_domain" | "ip" | "cidr", string>>;

export interface NetworkPolicy {
  egress: { default_action: "allow" | "deny"; allow: Destination[] };
}

export interface EgressEntry {
  sequence: number;
  time: string;
  protocol: string;
  name: string | null;
  address: string | null;
  port: number | null;
  verdict: "allow" | "deny";
  rule: string;
  allow_with: Destination | null;
  error: string | null;
  sent_bytes: number;
  received_bytes: number;
}

export interface Release {
  content_hash: string;
  reference: string;
  tags: string[];
  source: string | null;
  artifact_size_bytes: number;
  built_at: string;
}

export interface Template {
  name: string;
  description: string;
  system: boolean;
  variants: Release[];
  network_policy: NetworkPolicy | null;
}

export interface Build {
  job_id: string;
  state: string;
  content_hash: string | null;
  error: string | null;
  created_at: string;
}

export interface BuildLog {
  lines: { text: string }[];
  build: Build;
}

export interface Pool {
  id: string;
  org_id: string;
  template_name: string;
  content_hash: string;
  vcpu: number;
  memory_mib: number;
  disk_mib: number;
  refill_per_tick: number;
  max_warming_slots: number;
  enabled: boolean;
  target_ready_slots: number;
  ready_slots: number;
  claimed_slots: number;
  problem: string | null;
}

export interface Node {
  id: string;
  name: string;
  state: string;
  cordoned: boolean;
  drain_phase: string;
  runtime: string;
  memory_mib: number;
  free_mib: number;
  sandboxes: number;
}

export interface Org {
  id: string;
  name: string;
}

export interface User {
  id: string;
  email: string;
}

export interface ApiKey {
  id: string;
  name: string;
  created_by_email: string;
  allowed_surfaces: string[];
  last_used_at: string | null;
  created_at: string;
}

export interface AuditEvent {
  id: string;
  created_at: string;
  actor_email: string | null;
  action: string;
  method: string;
  path: string;
  status: number | null;
}
