#pragma once

#include <array>
#include <optional>

#include "base/id.hpp"

namespace space {

// Each tag makes Id<Tag> a type of its own, so that ids of different things cannot be mixed up. An
// id is `kPrefix` followed by a UUID, and `kName` is what error messages call the thing. A
// session's id may begin with one of `kOtherPrefixes` instead, depending on its kind.
struct SandboxTag {
  static constexpr std::string_view kPrefix = "sbx_", kName = "sandbox";
};
struct OperationTag {
  static constexpr std::string_view kPrefix = "op_", kName = "operation";
};
struct SnapshotTag {
  static constexpr std::string_view kPrefix = "snap_", kName = "snapshot";
};
struct SessionTag {
  static constexpr std::string_view kPrefix = "proc_", kName = "session";
  static constexpr std::array<std::string_view, 4> kOtherPrefixes{"term_", "watch_", "port_",
                                                                  "proto_"};
};
struct OrgTag {
  static constexpr std::string_view kPrefix{}, kName = "organisation";
};
struct UserTag {
  static constexpr std::string_view kPrefix{}, kName = "user";
};
struct CredentialTag {
  static constexpr std::string_view kPrefix{}, kName = "credential reference";
};
struct FirewallRuleTag {
  static constexpr std::string_view kPrefix{}, kName = "firewall rule";
};
struct KeyTag {
  static constexpr std::string_view kPrefix{}, kName = "key";
};

struct ReleaseTag {
  static constexpr std::string_view kPrefix{}, kName = "release";
};
struct BuildTag {
  static constexpr std::string_view kPrefix{}, kName = "build";
};
struct VolumeTag {
  static constexpr std::string_view kPrefix{}, kName = "volume";
};

struct RecordingPartTag {
  static constexpr std::string_view kPrefix{}, kName = "part of a recording";
};

struct PoolTag {
  static constexpr std::string_view kPrefix{}, kName = "warm pool";
};

struct NodeTag {
  static constexpr std::string_view kPrefix{}, kName = "node";
};

struct AuditEventTag {
  static constexpr std::string_view kPrefix{}, kName = "audit event";
};

struct WebhookTag {
  static constexpr std::string_view kPrefix{}, kName = "webhook";
};
struct DeliveryTag {
  static constexpr std::string_view kPrefix{}, kName = "delivery";
};

using SandboxId = Id<SandboxTag>;
using OperationId = Id<OperationTag>;
using SnapshotId = Id<SnapshotTag>;
using SessionId = Id<SessionTag>;
using OrgId = Id<OrgTag>;
using UserId = Id<UserTag>;
using CredentialId = Id<CredentialTag>;
using FirewallRuleId = Id<FirewallRuleTag>;
using KeyId = Id<KeyTag>;
using ReleaseId = Id<ReleaseTag>;
using BuildId = Id<BuildTag>;
using VolumeId = Id<VolumeTag>;
using RecordingPartId = Id<RecordingPartTag>;
using PoolId = Id<PoolTag>;
using NodeId = Id<NodeTag>;
using AuditEventId = Id<AuditEventTag>;
using WebhookId = Id<WebhookTag>;
using DeliveryId = Id<DeliveryTag>;

// The node that something is on. Always empty on a single-host installation. In a cluster, empty
// means that the thing is on no node.
using Location = std::optional<NodeId>;

}  // namespace space
