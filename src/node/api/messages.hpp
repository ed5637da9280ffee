// The RPC requests that the control plane sends to a node. Every request is safe to retry, also
// after it was interrupted. Requests that have a `machine` field run one at a time for that
// machine.
#pragma once

#include "gateway/messages.hpp"
#include "guest_client/file_changes.hpp"
#include "model/node.hpp"
#include "model/recipe.hpp"
#include "model/recording.hpp"
#include "model/snapshot.hpp"
#include "model/volume.hpp"
#include "node/machines/machine.hpp"
#include "node/storage/system_images.hpp"
#include "rpc/peer.hpp"

namespace space::runtime {
BOOST_DESCRIBE_STRUCT(Usage, (), (memory_bytes, tasks, cpu_us))
}  // namespace space::runtime

namespace space::guest_client {
BOOST_DESCRIBE_ENUM(CallGroup::Cut, none, frozen, stopped)
}  // namespace space::guest_client

namespace space::node {

BOOST_DESCRIBE_ENUM(MachineRole, in_use, pooled, spare)
BOOST_DESCRIBE_STRUCT(Stats, (),
                      (usage, sent_bytes, received_bytes, size, disk_bytes, process_limit))

// Declares a request's name on the wire, and the type of its reply.
#define SPACE_CALL(Name, ReplyType)           \
  static constexpr const char* kName = #Name; \
  using Reply = ReplyType

// The RPC timeout (`kTimeout`) for work that has its own timeouts, or whose duration depends on the
// size of its data.
constexpr Duration kLongCallTimeout = 3h;

// The sandbox's settings that a node needs to start its machine.
struct GuestConfig {
  OrgId org;  // Organisations take turns in the node's admission queue.
  Size size;
  Environment env;
};
BOOST_DESCRIBE_STRUCT(GuestConfig, (), (org, size, env))

struct Status {
  bool is_running = false;
  // A call to the guest is open that its caller could not resume after a freeze.
  bool has_fragile_calls = false;
};
BOOST_DESCRIBE_STRUCT(Status, (), (is_running, has_fragile_calls))

// Asks whether a sandbox's machine is running, and whether a freeze would break a call to it.
struct Inspect {
  SPACE_CALL(Inspect, Status);
  SandboxId id;
};
BOOST_DESCRIBE_STRUCT(Inspect, (), (id))

// Creates a sandbox's machine, using the pool slot with the same id if there is one. With a
// `readiness` other than `in_use`, creates a pool slot instead. Answers with the digest of the
// release that the machine runs.
struct Create {
  SPACE_CALL(Create, std::string);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  GuestConfig tenant;
  Release release;
  std::vector<runtime::Drive> drives;
  // The sandbox has a network policy or egress profiles, so a machine from a pool needs its rules
  // refreshed.
  bool has_network = false;
  MachineRole readiness = MachineRole::in_use;
  // Whether a Docker daemon runs. If neither this nor the release says, one runs only with
  // `detects_docker`, and if the image has one.
  std::optional<bool> containers;
  bool detects_docker = false;
};
BOOST_DESCRIBE_STRUCT(Create, (),
                      (machine, tenant, release, drives, has_network, readiness, containers,
                       detects_docker))

// Boots a stopped sandbox on the disk that it already has.
struct Start {
  SPACE_CALL(Start, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  GuestConfig tenant;
  Engine engine = Engine::gvisor;
  // The digest of the sandbox's release. The node does not use it, but reads origin.json.
  std::string digest;
  std::vector<runtime::Drive> drives;
};
BOOST_DESCRIBE_STRUCT(Start, (), (machine, tenant, engine, digest, drives))

struct Restored {
  std::string digest;  // Of the release that the machine runs.
  std::vector<RestartedContainer> containers;
};
BOOST_DESCRIBE_STRUCT(Restored, (), (digest, containers))

// Starts a machine from a snapshot.
struct Restore {
  SPACE_CALL(Restore, Restored);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  GuestConfig tenant;
  SnapshotId snapshot;
  bool may_preempt = false;  // Idle sandboxes may be suspended to make room for it.
};
BOOST_DESCRIBE_STRUCT(Restore, (), (machine, tenant, snapshot, may_preempt))

// Closes the calls to a running machine's agent, and pauses the machine. A VM, or a guest that has
// volumes, first flushes its files.
struct Freeze {
  SPACE_CALL(Freeze, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  Engine engine = Engine::gvisor;
  // Set on a retry, since the earlier attempt may have frozen the machine already.
  bool may_be_frozen = false;
};
BOOST_DESCRIBE_STRUCT(Freeze, (), (machine, engine, may_be_frozen))

// Resumes a frozen machine. Answers with the containers that a Capture had stopped.
struct Thaw {
  SPACE_CALL(Thaw, std::vector<RestartedContainer>);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  Engine engine = Engine::gvisor;
};
BOOST_DESCRIBE_STRUCT(Thaw, (), (machine, engine))

// The guest's memory size, and the kind of host that can restore its snapshot.
struct Captured {
  int64_t memory_mib = 0;
  HostProfile host;
};
BOOST_DESCRIBE_STRUCT(Captured, (), (memory_mib, host))

// Saves a frozen machine's memory and disk as an unfinished snapshot. The machine may be thawed
// afterwards. Secure or Discard must follow.
struct Capture {
  SPACE_CALL(Capture, Captured);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  Engine engine = Engine::gvisor;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(Capture, (), (machine, engine, snapshot))

// Finishes a captured snapshot: makes it durable, and uploads it to any blob store unless
// `stays_on_node` is set. Answers with its size. Each Capture allows one Secure: a second one
// fails, as does one after the node has restarted.
struct Secure {
  SPACE_CALL(Secure, SnapshotSize);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  SnapshotId snapshot;
  OrgId org;
  bool stays_on_node = false;
};
BOOST_DESCRIBE_STRUCT(Secure, (), (machine, snapshot, org, stays_on_node))

// Deletes the node's files of a snapshot that has failed or is not wanted.
struct Discard {
  SPACE_CALL(Discard, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(Discard, (), (machine, snapshot))

// Checks that a snapshot is intact and can be restored on this node. Fails with the reason if not.
struct CheckSnapshot {
  SPACE_CALL(CheckSnapshot, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(CheckSnapshot, (), (snapshot))

// Replaces a sandbox with a stopped one that has a copy of a snapshot's disk.
struct Unpack {
  SPACE_CALL(Unpack, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  SnapshotId snapshot;
};
BOOST_DESCRIBE_STRUCT(Unpack, (), (machine, snapshot))

// Ends a sandbox's machine, and keeps its disk. With `flushes`, the guest first writes its cached
// files to disk. Answers with the reason if the machine had already exited, and otherwise with "".
struct Stop {
  SPACE_CALL(Stop, std::string);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  bool flushes = false;
};
BOOST_DESCRIBE_STRUCT(Stop, (), (machine, flushes))

// Ends a sandbox's machine, and deletes its files from the node. With `flushes`, the guest first
// writes its cached files to disk, which matters for its volumes.
struct Destroy {
  SPACE_CALL(Destroy, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId machine;
  bool flushes = false;
  bool keeps_egress_log = false;
};
BOOST_DESCRIBE_STRUCT(Destroy, (), (machine, flushes, keeps_egress_log))

// Limits a running machine to the CPU time of `count` CPUs.
struct LimitCpus {
  SPACE_CALL(LimitCpus, rpc::Done);
  SandboxId machine;
  int64_t count = 1;
};
BOOST_DESCRIBE_STRUCT(LimitCpus, (), (machine, count))

// Loads a release into the Docker daemon of a running sandbox, as the image `name`.
struct LoadImage {
  SPACE_CALL(LoadImage, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId id;
  Release release;
  std::string name;
};
BOOST_DESCRIBE_STRUCT(LoadImage, (), (id, release, name))

// Makes the node fetch the network rules of one sandbox again, or of all if `id` is empty. By the
// time of the answer, the gateway is closing the connections that are no longer allowed. Without an
// `id`, a sandbox whose refresh fails is only logged, and keeps its old rules until a later poll.
struct RefreshNetwork {
  SPACE_CALL(RefreshNetwork, rpc::Done);
  std::optional<SandboxId> id;
};
BOOST_DESCRIBE_STRUCT(RefreshNetwork, (), (id))

// Asks for a sandbox's connection counters from the gateway, and optionally for its egress log.
struct ReportEgress {
  SPACE_CALL(ReportEgress, gateway::Report);
  SandboxId id;
  bool with_log = false;
};
BOOST_DESCRIBE_STRUCT(ReportEgress, (), (id, with_log))

// Has the node seal a part that it has begun. A sandbox that is still recording goes on in a new
// one.
struct SealRecordingPart {
  SPACE_CALL(SealRecordingPart, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  RecordingPartId id;
};
BOOST_DESCRIBE_STRUCT(SealRecordingPart, (), (id))

struct RecordingPiece {
  std::string base64;
  int64_t total_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(RecordingPiece, (), (base64, total_bytes))

// Asks for a few MiB of a recording as one file.
struct ReadRecording {
  SPACE_CALL(ReadRecording, RecordingPiece);
  static constexpr Duration kTimeout = kLongCallTimeout;
  Recording recording;
  int64_t offset = 0;
};
BOOST_DESCRIBE_STRUCT(ReadRecording, (), (recording, offset))

struct ListExchanges {
  SPACE_CALL(ListExchanges, std::vector<RecordedExchange>);
  static constexpr Duration kTimeout = kLongCallTimeout;
  Recording recording;
  int64_t skip = 0;
  int64_t limit = 0;
};
BOOST_DESCRIBE_STRUCT(ListExchanges, (), (recording, skip, limit))

// Makes a new recording of an upload.
struct ImportRecording {
  SPACE_CALL(ImportRecording, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  OrgId org;
  std::string name;
  std::string upload;
};
BOOST_DESCRIBE_STRUCT(ImportRecording, (), (org, name, upload))

// Asks for a running machine's use of memory, CPU, network and disk.
struct Measure {
  SPACE_CALL(Measure, Stats);
  SandboxId id;
};
BOOST_DESCRIBE_STRUCT(Measure, (), (id))

// Asks when a sandbox was last active, as far as its node and its guest know. With
// `counts_computing`, a guest that is using the CPU counts as active.
struct AskUses {
  SPACE_CALL(AskUses, ActivityTimes);
  static constexpr Duration kTimeout = kLongCallTimeout;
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
  // The number of changed files. `files` lists at most kMaxFiles of them.
  size_t total = 0;
};
BOOST_DESCRIBE_STRUCT(Comparison, (), (files, total))

// Asks which files under `path` have changed since the snapshot `before`, taken at the time `then`.
// It is compared with the snapshot `after` if that is set, and otherwise with the running sandbox.
// Without `before`, a new sandbox of the same image takes its place.
struct CompareFiles {
  SPACE_CALL(CompareFiles, Comparison);
  static constexpr Duration kTimeout = kLongCallTimeout;
  SandboxId id;
  std::string path;
  std::optional<SnapshotId> before;
  Time then;
  std::optional<SnapshotId> after;
  bool is_intercepted = false;
};
BOOST_DESCRIBE_STRUCT(CompareFiles, (), (id, path, before, then, after, is_intercepted))

// A patch can hold any bytes, which a JSON string cannot.
struct Patch {
  std::string base64;
};
BOOST_DESCRIBE_STRUCT(Patch, (), (base64))

// Asks for the changes in a folder as a patch for `git apply`.
struct MakePatch {
  SPACE_CALL(MakePatch, Patch);
  static constexpr Duration kTimeout = kLongCallTimeout;
  CompareFiles files;
};
BOOST_DESCRIBE_STRUCT(MakePatch, (), (files))

// The tunnel's number, for MarkCall and AskCut, and how long the agent may be silent.
struct OpenCall {
  int64_t number = 0;
  Duration silence_limit{};
};
BOOST_DESCRIBE_STRUCT(OpenCall, (), (number, silence_limit))

// Opens a tunnel to a guest's agent. The node sends the reply first, and then relays raw bytes.
struct CallGuest {
  SPACE_CALL(CallGuest, OpenCall);
  static constexpr Duration kTimeout = 10min;
  SandboxId id;
  int use = 0;  // A value of the enum Use: the kind of activity that the call counts as.
};
BOOST_DESCRIBE_STRUCT(CallGuest, (), (id, use))

// Marks a tunnelled call as long-lived, so that a freeze does not wait for it to end.
struct MarkCall {
  SPACE_CALL(MarkCall, rpc::Done);
  int64_t number = 0;
  bool is_resumable = false;
};
BOOST_DESCRIBE_STRUCT(MarkCall, (), (number, is_resumable))

// Asks why a tunnelled call has broken: because the sandbox was frozen or stopped, or neither.
// `was_silent` reports that the agent timed out, which marks the machine as unreachable.
struct AskCut {
  SPACE_CALL(AskCut, guest_client::CallGroup::Cut);
  static constexpr Duration kTimeout = 5s;
  int64_t number = 0;
  bool was_silent = false;
};
BOOST_DESCRIBE_STRUCT(AskCut, (), (number, was_silent))

// Makes sure that the node has a volume's file, by formatting or downloading it if needed. Answers
// with the drive to attach to the machine.
struct ProvideVolume {
  SPACE_CALL(ProvideVolume, runtime::Drive);
  static constexpr Duration kTimeout = kLongCallTimeout;
  Volume volume;
  VolumeMount mount;
};
BOOST_DESCRIBE_STRUCT(ProvideVolume, (), (volume, mount))

// Uploads a volume to the blob store. Answers false if it was not uploaded: there is no blob store,
// the node does not have the volume, or the volume may have been written to meanwhile.
struct StoreVolume {
  SPACE_CALL(StoreVolume, bool);
  static constexpr Duration kTimeout = kLongCallTimeout;
  Volume volume;
};
BOOST_DESCRIBE_STRUCT(StoreVolume, (), (volume))

// Deletes the node's copy of a volume, which is out of date because another node has used it.
struct DropVolume {
  SPACE_CALL(DropVolume, rpc::Done);
  VolumeId id;
};
BOOST_DESCRIBE_STRUCT(DropVolume, (), (id))

// Runs the garbage collection on the node, and with `in_remote_too` also in the blob store. Answers
// false if it could not finish, and should be retried soon.
struct Collect {
  SPACE_CALL(Collect, bool);
  static constexpr Duration kTimeout = kLongCallTimeout;
  bool in_remote_too = false;
};
BOOST_DESCRIBE_STRUCT(Collect, (), (in_remote_too))

// Makes the base snapshot for a release and size ahead of time, if a Create would use one.
struct EnsureBase {
  SPACE_CALL(EnsureBase, rpc::Done);
  static constexpr Duration kTimeout = kLongCallTimeout;
  Release release;
  Size size;
};
BOOST_DESCRIBE_STRUCT(EnsureBase, (), (release, size))

// Asks for the node's release of a system template. If the node lacks it, it starts a build, and
// answers when that has ended, or has reached a step other than `known_step`.
struct ProvideSystemImage {
  SPACE_CALL(ProvideSystemImage, SystemImages::Progress);
  static constexpr Duration kTimeout = kLongCallTimeout;
  std::string name;
  std::string known_step;
};
BOOST_DESCRIBE_STRUCT(ProvideSystemImage, (), (name, known_step))

// Queues a build on the node, and answers at once. The node reports the result with EndBuild.
struct StartBuild {
  SPACE_CALL(StartBuild, rpc::Done);
  Build build;
  BuildRequest request;  // The `content` of each instruction is encoded in base64.
  // The registries that the build may import from. If this is not set, all are allowed.
  std::optional<std::vector<std::string>> registries;
};
BOOST_DESCRIBE_STRUCT(StartBuild, (), (build, request, registries))

struct BuildProgress {
  Build build;
  std::vector<LogLine> lines;
};
BOOST_DESCRIBE_STRUCT(BuildProgress, (), (build, lines))

// Asks for a build's state, and up to `limit` lines of its log from line `offset`. If there are no
// such lines yet, waits up to `patience` for some. With `cancels`, cancels the build first. Answers
// with nothing if the build is not queued or running on this node.
struct FollowBuild {
  SPACE_CALL(FollowBuild, std::optional<BuildProgress>);
  static constexpr Duration kTimeout = 10min;
  BuildId id;
  size_t offset = 0;
  size_t limit = 0;
  Duration patience{};
  bool cancels = false;
};
BOOST_DESCRIBE_STRUCT(FollowBuild, (), (id, offset, limit, patience, cancels))

}  // namespace space::node
