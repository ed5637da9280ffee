#pragma once

#include <optional>
#include <vector>

#include "model/operation.hpp"
#include "node/api/messages.hpp"

namespace space::node {

// What a node asks of the control plane, which answers only about what is on that node.

// The name in the certificate of every controller, API and data plane.
constexpr const char* kControlName = "control.space.internal";
constexpr std::string_view kNodeNameEnding = ".node.space.internal";
inline std::string certificate_name(const NodeId& id) { return cat(id, kNodeNameEnding); }

struct AuthorityProof {
  std::string authority_pem;
  std::string proof;  // That whoever sent it knows the join token.
};
BOOST_DESCRIBE_STRUCT(AuthorityProof, (), (authority_pem, proof))

std::string proof_of(std::string_view token, std::string_view nonce,
                     std::string_view authority_pem);

// The first step of joining, in the clear: a node must not show its token to a stranger.
struct AskAuthority {
  SPACE_CALL(AskAuthority, AuthorityProof);
  std::string nonce;
};
BOOST_DESCRIBE_STRUCT(AskAuthority, (), (nonce))

struct Membership {
  int format = 1;
  NodeId id;
  std::string cluster_id;
  std::string authority_pem;
  std::string certificate_pem;  // With its key.
};
BOOST_DESCRIBE_STRUCT(Membership, (), (format, id, cluster_id, authority_pem, certificate_pem))

struct Join {
  SPACE_CALL(Join, Membership);
  std::string token;
};
BOOST_DESCRIBE_STRUCT(Join, (), (token))

struct Resident {
  SandboxId id;
  bool is_running = false;
  bool is_current_slot = false;
};
BOOST_DESCRIBE_STRUCT(Resident, (), (id, is_running, is_current_slot))

struct HeartbeatReply {
  Duration lease{};  // From when the heartbeat was sent.
  std::string trust_anchor;
  bool wants_residents = false;  // And until it has them, grants nothing.
  std::vector<SandboxId> to_destroy;
  std::vector<SandboxId> to_stop;
};
BOOST_DESCRIBE_STRUCT(HeartbeatReply, (),
                      (lease, trust_anchor, wants_residents, to_destroy, to_stop))

// A node that has started, or has been without a lease, lists all that it has, and runs none of it
// until it has done as the answer says.
struct Heartbeat {
  SPACE_CALL(Heartbeat, HeartbeatReply);
  static constexpr Duration kLimit = 20s;
  std::string name;
  std::string address;
  HostProfile host;
  NodeReport report;
  std::optional<std::vector<Resident>> residents;
};
BOOST_DESCRIBE_STRUCT(Heartbeat, (), (name, address, host, report, residents))

struct NoteEnd {
  SPACE_CALL(NoteEnd, rpc::Done);
  SandboxId id;
};
BOOST_DESCRIBE_STRUCT(NoteEnd, (), (id))

// Answers with one that the node may then destroy.
struct GiveUpSlot {
  SPACE_CALL(GiveUpSlot, std::optional<SandboxId>);
};
BOOST_DESCRIBE_STRUCT(GiveUpSlot, (), ())

// Neither is set if there was nothing to do, as for a machine that is not a running sandbox's.
struct Preempted {
  bool is_suspended = false;
  std::optional<Failure> failure;
};
BOOST_DESCRIBE_STRUCT(Preempted, (), (is_suspended, failure))

// Asks for one of the node's sandboxes to be suspended, and is answered when that has ended.
struct Preempt {
  SPACE_CALL(Preempt, Preempted);
  static constexpr Duration kLimit = kSlow;
  SandboxId id;
  PreemptionReason reason = PreemptionReason::memory;
};
BOOST_DESCRIBE_STRUCT(Preempt, (), (id, reason))

struct Rules {
  bool is_open = false;  // It has a policy.
  std::string digest;
  std::optional<gateway::EgressConfig> charter;  // Left out if the node has it already.
  bool follows_files = false;                    // A secret may change with no one saying so.
  std::optional<Failure> problem;                // Then the charter allows nothing.
};
BOOST_DESCRIBE_STRUCT(Rules, (), (is_open, digest, charter, follows_files, problem))

struct BuildNetwork {
  BuildId build;
  json::value policy;
};
BOOST_DESCRIBE_STRUCT(BuildNetwork, (), (build, policy))

// Nothing for one of the node's own guests, which gets no network.
struct AskRules {
  SPACE_CALL(AskRules, std::optional<Rules>);
  SandboxId id;
  std::string known_digest;
  std::optional<BuildNetwork> of_build;
};
BOOST_DESCRIBE_STRUCT(AskRules, (), (id, known_digest, of_build))

struct WantedSnapshots {
  SPACE_CALL(WantedSnapshots, std::vector<SnapshotId>);
};
BOOST_DESCRIBE_STRUCT(WantedSnapshots, (), ())

// Refused while another node builds, if the answer is for the blob store.
struct WantedImages {
  SPACE_CALL(WantedImages, std::vector<std::string>);
  bool is_for_archive = false;
};
BOOST_DESCRIBE_STRUCT(WantedImages, (), (is_for_archive))

struct WantedVolumes {
  SPACE_CALL(WantedVolumes, std::vector<Volume>);
};
BOOST_DESCRIBE_STRUCT(WantedVolumes, (), ())

struct IsAtRest {
  SPACE_CALL(IsAtRest, bool);
  Volume volume;
};
BOOST_DESCRIBE_STRUCT(IsAtRest, (), (volume))

BOOST_DEFINE_FIXED_ENUM_CLASS(ReleaseBy, uint8_t, reference, source, made_key)

// Among those that the build's organisation can see.
struct FindRelease {
  SPACE_CALL(FindRelease, std::optional<Release>);
  static constexpr Duration kLimit = kSlow;
  BuildId build;
  ReleaseBy by = ReleaseBy::reference;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(FindRelease, (), (build, by, text))

// Under no template, for later builds.
struct RememberRelease {
  SPACE_CALL(RememberRelease, rpc::Done);
  BuildId build;
  Release release;
};
BOOST_DESCRIBE_STRUCT(RememberRelease, (), (build, release))

// The release, its tags and the build's end are one commit.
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
