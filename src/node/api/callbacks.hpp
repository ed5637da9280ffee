#pragma once

#include <optional>
#include <vector>

#include "model/operation.hpp"
#include "node/api/messages.hpp"

namespace space::node {

// The RPC requests that a node sends to the control plane. The control plane authenticates the
// node, and answers about sandboxes and builds only if they are on that node.

// The name in the TLS certificate of every controller, API server and data plane.
constexpr const char* kControlName = "control.space.internal";
constexpr std::string_view kNodeNameEnding = ".node.space.internal";
inline std::string certificate_name(const NodeId& id) { return cat(id, kNodeNameEnding); }

struct AuthorityProof {
  std::string authority_pem;
  std::string proof;  // Shows that the sender knows the join token. See `proof_of`.
};
BOOST_DESCRIBE_STRUCT(AuthorityProof, (), (authority_pem, proof))

// Returns an HMAC of the nonce and the CA certificate, keyed with the join token.
std::string proof_of(std::string_view token, std::string_view nonce,
                     std::string_view authority_pem);

// The first step of joining a cluster: asks for the cluster's CA certificate, with a proof that the
// controller knows the join token. The node cannot verify a TLS peer yet, and must not send its
// token to a server that it has not authenticated.
struct AskAuthority {
  SPACE_CALL(AskAuthority, AuthorityProof);
  std::string nonce;
};
BOOST_DESCRIBE_STRUCT(AskAuthority, (), (nonce))

// A node's identity in a cluster, which the node keeps in node.json.
struct Membership {
  int format = 1;
  NodeId id;
  std::string cluster_id;
  std::string authority_pem;
  std::string certificate_pem;  // The node's certificate, and its private key.
};
BOOST_DESCRIBE_STRUCT(Membership, (), (format, id, cluster_id, authority_pem, certificate_pem))

// The second step of joining: presents the join token over TLS. Answers with the node's identity.
struct Join {
  SPACE_CALL(Join, Membership);
  std::string token;
};
BOOST_DESCRIBE_STRUCT(Join, (), (token))

// A sandbox that has a folder or a cgroup on the node.
struct Resident {
  SandboxId id;
  bool is_running = false;
  // The machine is parked for a warm pool, and is not out of date.
  bool is_current_slot = false;
};
BOOST_DESCRIBE_STRUCT(Resident, (), (id, is_running, is_current_slot))

// The node's new lease, and the sandboxes that the node must destroy or stop.
struct HeartbeatReply {
  Duration lease{};  // Counted from when the node sent the heartbeat.
  std::string trust_anchor;
  // If set, no lease is granted until the node sends a heartbeat that lists its residents.
  bool wants_residents = false;
  std::vector<SandboxId> to_destroy;
  std::vector<SandboxId> to_stop;
};
BOOST_DESCRIBE_STRUCT(HeartbeatReply, (),
                      (lease, trust_anchor, wants_residents, to_destroy, to_stop))

// Reports the node's state, and asks for its lease to be renewed. A node that has just started, or
// has lost its lease, also lists its residents. It keeps them frozen until it has destroyed those
// that the reply names, since they may be running on another node by now.
struct Heartbeat {
  SPACE_CALL(Heartbeat, HeartbeatReply);
  static constexpr Duration kTimeout = 20s;
  std::string name;
  std::string address;
  HostProfile host;
  NodeReport report;
  std::optional<std::vector<Resident>> residents;
};
BOOST_DESCRIBE_STRUCT(Heartbeat, (), (name, address, host, report, residents))

// Reports that a sandbox's machine has exited by itself, so that the reconciler looks at it at
// once.
struct NoteEnd {
  SPACE_CALL(NoteEnd, rpc::Done);
  SandboxId id;
};
BOOST_DESCRIBE_STRUCT(NoteEnd, (), (id))

// Asks the control plane to give up one of this node's pool slots, to free memory. Answers with the
// id of the slot that the node may now destroy, or with nothing if there is none.
struct GiveUpSlot {
  SPACE_CALL(GiveUpSlot, std::optional<SandboxId>);
};
BOOST_DESCRIBE_STRUCT(GiveUpSlot, (), ())

// The result of Preempt. Neither field is set if there was nothing to do, for example because the
// machine does not belong to a running sandbox.
struct Preempted {
  bool is_suspended = false;
  std::optional<Failure> failure;
};
BOOST_DESCRIBE_STRUCT(Preempted, (), (is_suspended, failure))

// Asks the control plane to suspend one of this node's sandboxes. Answers when the suspend has
// ended.
struct Preempt {
  SPACE_CALL(Preempt, Preempted);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId id;
  PreemptionReason reason = PreemptionReason::memory;
};
BOOST_DESCRIBE_STRUCT(Preempt, (), (id, reason))

// The network rules of one sandbox, in the form that the gateway needs.
struct Rules {
  bool is_open = false;  // The sandbox has a network policy or egress profiles.
  std::string digest;
  // Omitted if the node already has the configuration with this digest.
  std::optional<gateway::EgressConfig> charter;
  // Secrets may come from files, which change without notice, so the node must poll for changes.
  bool follows_files = false;
  // Why the rules could not be worked out. If this is set, `charter` allows nothing.
  std::optional<Failure> problem;
  // Set if the gateway intercepts the sandbox's TLS. It then uses this organisation's cache.
  std::optional<OrgId> intercepts_for;
  std::string record;  // The name of the recording to add to, if any.
  std::optional<Recording> replay;
  std::optional<SandboxId> copy_of;  // The sandbox from whose snapshot this one was made.
};
BOOST_DESCRIBE_STRUCT(Rules, (),
                      (is_open, digest, charter, follows_files, problem, intercepts_for, record,
                       replay, copy_of))

// Records a part before its file is written, so that no collector takes that for garbage. Answers
// with the bytes that are left of the organisation's storage quota, if it has one.
struct BeginRecordingPart {
  SPACE_CALL(BeginRecordingPart, std::optional<int64_t>);
  RecordingPart part;
  bool is_import = false;  // The name must be new, and the quota must have room for the part.
};
BOOST_DESCRIBE_STRUCT(BeginRecordingPart, (), (part, is_import))

// Answers with nothing if the part has been deleted.
struct FindRecordingPart {
  SPACE_CALL(FindRecordingPart, std::optional<RecordingPart>);
  RecordingPartId id;
};
BOOST_DESCRIBE_STRUCT(FindRecordingPart, (), (id))

// Reports that a part's file is durable, and will not change again.
struct EndRecordingPart {
  SPACE_CALL(EndRecordingPart, rpc::Done);
  RecordingPart part;
};
BOOST_DESCRIBE_STRUCT(EndRecordingPart, (), (part))

// The network policy for a guest that runs a build's steps.
struct BuildNetwork {
  BuildId build;
  json::value policy;
};
BOOST_DESCRIBE_STRUCT(BuildNetwork, (), (build, policy))

// Asks for a machine's network rules. Answers with nothing for a guest that the node runs for its
// own purposes, which gets no network.
struct AskRules {
  SPACE_CALL(AskRules, std::optional<Rules>);
  SandboxId id;
  std::string known_digest;
  // Set for a build's guest, which has no record in the database.
  std::optional<BuildNetwork> of_build;
};
BOOST_DESCRIBE_STRUCT(AskRules, (), (id, known_digest, of_build))

// What the records refer to, as of one moment. Garbage collection deletes what they do not.
struct WantedObjects {
  std::vector<SnapshotId> snapshots;    // Includes those that an open operation may be taking.
  std::map<std::string, OrgId> images;  // Each file's digest, and an organisation that has it.
  std::vector<Volume> volumes;
  std::vector<BuildId> builds;  // The unfinished ones, whose images are not on record yet.
  Location node;                // The node that asked.
  std::vector<RecordingPart> recordings;
};
BOOST_DESCRIBE_STRUCT(WantedObjects, (), (snapshots, images, volumes, builds, node, recordings))

struct AskWanted {
  SPACE_CALL(AskWanted, WantedObjects);
};
BOOST_DESCRIBE_STRUCT(AskWanted, (), ())

// Asks whether the volume still has this generation, and no sandbox has it attached for writing.
struct IsAtRest {
  SPACE_CALL(IsAtRest, bool);
  Volume volume;
};
BOOST_DESCRIBE_STRUCT(IsAtRest, (), (volume))

// What FindRelease searches by: a template reference, an import's source, or a build cache key.
BOOST_DEFINE_FIXED_ENUM_CLASS(ReleaseBy, uint8_t, reference, source, made_key)

// Looks up a release among those that the build's organisation can see.
struct FindRelease {
  SPACE_CALL(FindRelease, std::optional<Release>);
  static constexpr Duration kTimeout = kLongCallTimeout;
  BuildId build;
  ReleaseBy by = ReleaseBy::reference;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(FindRelease, (), (build, by, text))

// Records a release that belongs to no template, so that later builds can reuse its image.
struct RememberRelease {
  SPACE_CALL(RememberRelease, rpc::Done);
  BuildId build;
  Release release;
};
BOOST_DESCRIBE_STRUCT(RememberRelease, (), (build, release))

// Reports a build's result and its log. The control plane stores the release, its tags and the
// build's final state in one transaction.
struct EndBuild {
  SPACE_CALL(EndBuild, rpc::Done);
  Build build;
  std::vector<LogLine> log;
  std::optional<Release> release;
  std::vector<std::string> tags;
  std::optional<std::string> description;
};
BOOST_DESCRIBE_STRUCT(EndBuild, (), (build, log, release, tags, description))

}  // namespace space::node
