// What the control plane asks of a node. Each call can be repeated, also after it was cut short.
// Those with a `machine` are taken one at a time for it.
#pragma once

#include "gateway/messages.hpp"
#include "guest_client/file_changes.hpp"
#include "model/node.hpp"
#include "model/recipe.hpp"
#include "model/volume.hpp"
#include "node/machines/machine.hpp"
#include "rpc/peer.hpp"

namespace space::runtime {
BOOST_DESCRIBE_STRUCT(Usage, (), (memory_bytes, tasks, cpu_us))
}  // namespace space::runtime

namespace space::guest_client {
BOOST_DESCRIBE_ENUM(CallGroup::Cut, none, frozen, stopped)
}  // namespace space::guest_client

namespace space::node {

BOOST_DESCRIBE_ENUM(MachineRole, in_use, pooled, spare)
BOOST_DESCRIBE_STRUCT(Stats, (), (usage, sent_bytes, received_bytes, size, disk_bytes))

// Gives a request its name on the wire, and its reply.
#define SPACE_CALL(Name, ReplyType)           \
  static constexpr const char* kName = #Name; \
  using Reply = ReplyType

// For work that has limits of its own, or follows the size of its data.
constexpr Duration kSlow = 3h;

// What a machine is told as it comes up.
struct GuestConfig {
  OrgId org;  // In whose turn it starts.
  Size size;
  Environment env;
};
BOOST_DESCRIBE_STRUCT(GuestConfig, (), (org, size, env))

struct Status {
  bool is_running = false;
  bool has_fragile_calls = false;
};
BOOST_DESCRIBE_STRUCT(Status, (), (is_running, has_fragile_calls))

struct Inspect {
  SPACE_CALL(Inspect, Status);
  SandboxId id;
};
BOOST_DESCRIBE_STRUCT(Inspect, (), (id))

// From its slot if it has one. This and Restore answer with the digest of its release.
struct Create {
  SPACE_CALL(Create, std::string);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  GuestConfig tenant;
  Release release;
  std::vector<runtime::Drive> drives;
  bool has_network = false;
  MachineRole readiness = MachineRole::in_use;
};
BOOST_DESCRIBE_STRUCT(Create, (), (machine, tenant, release, drives, has_network, readiness))

// On the disk that it has.
struct Start {
  SPACE_CALL(Start, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  GuestConfig tenant;
  Engine engine = Engine::gvisor;
  std::string digest;
  std::vector<runtime::Drive> drives;
};
BOOST_DESCRIBE_STRUCT(Start, (), (machine, tenant, engine, digest, drives))

struct Restore {
  SPACE_CALL(Restore, std::string);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  GuestConfig tenant;
  SnapshotId snapshot;
  bool may_preempt = false;  // Idle sandboxes may be suspended to make room for it.
};
BOOST_DESCRIBE_STRUCT(Restore, (), (machine, tenant, snapshot, may_preempt))

struct Freeze {
  SPACE_CALL(Freeze, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  Engine engine = Engine::gvisor;
  bool may_be_frozen = false;
};
BOOST_DESCRIBE_STRUCT(Freeze, (), (machine, engine, may_be_frozen))

struct Thaw {
  SPACE_CALL(Thaw, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  Engine engine = Engine::gvisor;
};
BOOST_DESCRIBE_STRUCT(Thaw, (), (machine, engine))

struct Captured {
  int64_t memory_mib = 0;
  HostProfile host;
};
BOOST_DESCRIBE_STRUCT(Captured, (), (memory_mib, host))

// Of a frozen machine. Secure or Discard follows.
struct Capture {
  SPACE_CALL(Capture, Captured);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  Engine engine = Engine::gvisor;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(Capture, (), (machine, engine, snapshot))

// Answers with its size, once it is durable.
struct Secure {
  SPACE_CALL(Secure, int64_t);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  SnapshotId snapshot;
  bool stays_on_node = false;
};
BOOST_DESCRIBE_STRUCT(Secure, (), (machine, snapshot, stays_on_node))

struct Discard {
  SPACE_CALL(Discard, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(Discard, (), (machine, snapshot))

// Throws whatever would keep it from being restored here.
struct CheckSnapshot {
  SPACE_CALL(CheckSnapshot, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(CheckSnapshot, (), (snapshot))

// Leaves it stopped, with a snapshot's disk.
struct Unpack {
  SPACE_CALL(Unpack, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(Unpack, (), (machine, snapshot))

// Keeps its disk. If it had ended by itself, answers why.
struct Stop {
  SPACE_CALL(Stop, std::string);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  bool flushes = false;
};
BOOST_DESCRIBE_STRUCT(Stop, (), (machine, flushes))

struct Destroy {
  SPACE_CALL(Destroy, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  SandboxId machine;
  bool flushes = false;
  bool keeps_egress_log = false;
};
BOOST_DESCRIBE_STRUCT(Destroy, (), (machine, flushes, keeps_egress_log))

struct LimitCpus {
  SPACE_CALL(LimitCpus, rpc::Done);
  SandboxId machine;
  int64_t count = 1;
};
BOOST_DESCRIBE_STRUCT(LimitCpus, (), (machine, count))

// Of one sandbox, or of all. When it is answered, what is no longer allowed is being cut.
struct RefreshNetwork {
  SPACE_CALL(RefreshNetwork, rpc::Done);
  std::optional<SandboxId> id;
};
BOOST_DESCRIBE_STRUCT(RefreshNetwork, (), (id))

struct ReportEgress {
  SPACE_CALL(ReportEgress, gateway::Report);
  SandboxId id;
  bool with_log = false;
};
BOOST_DESCRIBE_STRUCT(ReportEgress, (), (id, with_log))

struct Measure {
  SPACE_CALL(Measure, Stats);
  SandboxId id;
};
BOOST_DESCRIBE_STRUCT(Measure, (), (id))

// When it was last in use, as far as its node and its guest know.
struct AskUses {
  SPACE_CALL(AskUses, ActivityTimes);
  static constexpr Duration kLimit = kSlow;
  SandboxId id;
  bool counts_computing = false;
};
BOOST_DESCRIBE_STRUCT(AskUses, (), (id, counts_computing))

struct ChangedFile {
  std::string path;
  guest_client::Difference difference = guest_client::Difference::modified;
  uint32_t mode = 0;
  uint64_t size = 0;
};
BOOST_DESCRIBE_STRUCT(ChangedFile, (), (path, difference, mode, size))

struct Comparison {
  static constexpr size_t kMaxFiles = 10'000;
  std::vector<ChangedFile> files;
  size_t total = 0;
};
BOOST_DESCRIBE_STRUCT(Comparison, (), (files, total))

// A snapshot's files with those of a later one, or else of the running sandbox.
struct CompareFiles {
  SPACE_CALL(CompareFiles, Comparison);
  static constexpr Duration kLimit = kSlow;
  SandboxId id;
  std::string path;
  SnapshotId before;
  Time then;
  std::optional<SnapshotId> after;
};
BOOST_DESCRIBE_STRUCT(CompareFiles, (), (id, path, before, then, after))

struct OpenCall {
  int64_t number = 0;
  Duration silence_limit{};
};
BOOST_DESCRIBE_STRUCT(OpenCall, (), (number, silence_limit))

// Opens a tunnel to a guest's agent, with the reply as its greeting.
struct CallGuest {
  SPACE_CALL(CallGuest, OpenCall);
  static constexpr Duration kLimit = 10min;
  SandboxId id;
  int use = 0;  // A Use.
};
BOOST_DESCRIBE_STRUCT(CallGuest, (), (id, use))

struct MarkCall {
  SPACE_CALL(MarkCall, rpc::Done);
  int64_t number = 0;
  bool is_resumable = false;
};
BOOST_DESCRIBE_STRUCT(MarkCall, (), (number, is_resumable))

// Why a call has broken.
struct AskCut {
  SPACE_CALL(AskCut, guest_client::CallGroup::Cut);
  static constexpr Duration kLimit = 5s;
  int64_t number = 0;
  bool was_silent = false;
};
BOOST_DESCRIBE_STRUCT(AskCut, (), (number, was_silent))

struct ProvideVolume {
  SPACE_CALL(ProvideVolume, runtime::Drive);
  static constexpr Duration kLimit = kSlow;
  Volume volume;
  VolumeMount mount;
};
BOOST_DESCRIBE_STRUCT(ProvideVolume, (), (volume, mount))

// False if it has not gone to the blob store after all.
struct StoreVolume {
  SPACE_CALL(StoreVolume, bool);
  static constexpr Duration kLimit = kSlow;
  Volume volume;
};
BOOST_DESCRIBE_STRUCT(StoreVolume, (), (volume))

struct DropVolume {
  SPACE_CALL(DropVolume, rpc::Done);
  VolumeId id;
};
BOOST_DESCRIBE_STRUCT(DropVolume, (), (id))

BOOST_DEFINE_FIXED_ENUM_CLASS(Garbage, uint8_t, snapshots, images, volumes)

// False if it should be tried again soon.
struct Collect {
  SPACE_CALL(Collect, bool);
  static constexpr Duration kLimit = kSlow;
  Garbage kind = Garbage::snapshots;
  bool in_archive_too = false;
  Location node;  // The one that is asked.
};
BOOST_DESCRIBE_STRUCT(Collect, (), (kind, in_archive_too, node))

struct EnsureBase {
  SPACE_CALL(EnsureBase, rpc::Done);
  static constexpr Duration kLimit = kSlow;
  Release release;
  Size size;
};
BOOST_DESCRIBE_STRUCT(EnsureBase, (), (release, size))

// Builds it if the node does not have it.
struct ProvideSystemImage {
  SPACE_CALL(ProvideSystemImage, Release);
  static constexpr Duration kLimit = kSlow;
  std::string name;
};
BOOST_DESCRIBE_STRUCT(ProvideSystemImage, (), (name))

// The node keeps it from then on, and tells its overseer how it has ended.
struct StartBuild {
  SPACE_CALL(StartBuild, rpc::Done);
  Build build;
  BuildRequest request;  // With the content of its instructions in base64.
  std::optional<std::vector<std::string>> registries;  // From which it may import, unless any.
};
BOOST_DESCRIBE_STRUCT(StartBuild, (), (build, request, registries))

struct BuildProgress {
  Build build;
  std::vector<LogLine> lines;
};
BOOST_DESCRIBE_STRUCT(BuildProgress, (), (build, lines))

// Up to `limit` lines of its log from `offset`. If there are none yet, waits up to `patience`.
struct FollowBuild {
  SPACE_CALL(FollowBuild, std::optional<BuildProgress>);
  static constexpr Duration kLimit = 10min;
  BuildId id;
  size_t offset = 0;
  size_t limit = 0;
  Duration patience{};
  bool cancels = false;
};
BOOST_DESCRIBE_STRUCT(FollowBuild, (), (id, offset, limit, patience, cancels))

}  // namespace space::node
