#include "node/machines/machine.hpp"

#include <sys/stat.h>

#include <csignal>

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "base/sparse.hpp"
#include "node/machines/guest_command.hpp"
#include "node/storage/baseline.hpp"

namespace space::node {
namespace {

// The contents of machine.json: what a later server needs to adopt a running machine.
struct MachineRecord {
  int format = 1;
  pid_t pid = 0;
  std::string secret;
  // Only SPACE 0.1 wrote this: the pid of a gVisor process that it stopped with SIGSTOP while the
  // guest was idle. Adopting the machine continues that process.
  std::optional<pid_t> restless;
  std::string disk_inode;  // Stored as text, because an inode number may need all 64 bits.
  std::optional<int64_t> usual_memory_limit;
};
BOOST_DESCRIBE_STRUCT(MachineRecord, (),
                      (format, pid, secret, restless, disk_inode, usual_memory_limit))

// For the calls of a handshake, where the timeout of the whole handshake comes first.
constexpr Duration kNoTimeout = 1h;

std::string inode_of(const fs::path& file) {
  struct stat info{};
  check(::stat(file.c_str(), &info), "find ", file);
  return cat(info.st_ino);
}

// While a machine is held for less than this time, calls to its guest are only delayed. After that
// they fail.
Duration brief_hold_timeout(Duration silence_limit) { return silence_limit / 3; }

}  // namespace

std::shared_ptr<Machine> Machine::launch(const SandboxDir& dir, runtime::Runtime& runtime,
                                         const BootRequest& request, const MachineConfig& origin,
                                         const Artifacts& artifacts, runtime::SandboxNetns link,
                                         const runtime::Throttle& throttle) {
  std::optional<runtime::SnapshotFiles> saved;
  std::string secret;
  if (const auto& snapshot = request.snapshot) {
    saved = snapshot->unpack_memory(dir, runtime.traits());
    secret = snapshot->manifest().agent_secret;
  } else if (runtime.traits().saves_diffs) {
    Baseline{dir}.track_memory_from({});
  }

  runtime::HostLimits limits = runtime.host_limits(request.size, request.process_limit);
  const int64_t usual_limit = limits.memory_bytes;
  if (saved) limits.memory_bytes += runtime.memory_to_restore(saved->folder);
  dir.cgroup.create(limits);
  const bool can_run_in_background = request.snapshot || !runtime.traits().boots_in_real_time;
  if (request.readiness != MachineRole::in_use && can_run_in_background)
    dir.cgroup.set_background(true);

  Listener agent_listener{link.make_socket(),
                          Address::of_ip(protocol::kHostIp, protocol::kAgentPort)};
  Console console{dir.console()};
  const runtime::CgroupEntrance entrance = dir.cgroup.open_entrance();
  const pid_t pid =
      runtime.launch({request.id, request.size, artifacts.engine_files, artifacts.image, dir.disk(),
                      link, dir.cgroup, entrance, console.fd(), throttle, saved, origin.drives,
                      origin.image.runs_containers()});
  auto machine = std::make_shared<Machine>(dir, std::move(link), std::move(console), pid,
                                           std::move(secret), usual_limit);
  machine->agent_listener_ = std::move(agent_listener);
  return machine;
}

Task<> Machine::handshake(runtime::Runtime& runtime, const BootRequest& request, Duration limit) {
  Task<> handshaking =
      request.snapshot ? handshake_after_restore(runtime, request) : handshake_after_boot(request);
  const bool in_time = co_await finishes_within(limit, race(std::move(handshaking), run()));
  agent_listener_.reset();
  has_started_ = in_time && !has_ended();
  if (has_started_) co_return;
  if (request.snapshot) throw restore_failure(runtime, limit);
  if (has_ended()) {
    Error failure{Code::internal, "the guest did not boot: ", describe_exit()};
    if (has_panicked_) throw std::move(failure).with("reason", "guest_panicked");
    throw Error{failure};
  }
  throw Error(Code::deadline, "the guest did not boot within ", format_duration(limit),
              console_note());
}

Error Machine::restore_failure(const runtime::Runtime& runtime, Duration limit) {
  constexpr const char* kFailure = "the guest did not come back from its snapshot";
  constexpr const char* kAdvice =
      "The snapshot is kept: try again, or stop and start the sandbox to go on with its files "
      "alone";
  if (has_ended())
    return Error(Code::internal, kFailure, ". ", kAdvice, ". Here, ", describe_exit());
  const char* known_cause = runtime.traits().is_vm()
                                ? ""
                                : "On gVisor, one cause is a program that has used TCP in a "
                                  "network namespace of its own. ";
  return Error(Code::deadline, kFailure, " within ", format_duration(limit), ". ", known_cause,
               kAdvice, console_note())
      .with("reason", "restore_timed_out");
}

void Machine::finish_start(const Size& size) {
  // The CPU limit is set only now, because the boot is faster without it.
  dir_.cgroup.limit_cpus(size.vcpu);
  // No fsync is needed: after a power cut there is no machine to adopt.
  save_json_file(dir_.record(),
                 MachineRecord{.pid = process_.pid(),
                               .secret = secret_,
                               .disk_inode = inode_of(dir_.disk()),
                               .usual_memory_limit = memory_loan_.usual_limit()},
                 {.durable = false});
}

Task<> Machine::handshake_after_boot(const BootRequest& request) {
  guest_client::GuestCall guest{group_, co_await agent_listener_.value().accept(), kNoTimeout};
  secret_ = new_secret();
  co_await send_identity(guest.channel(), request);
}

Task<> Machine::reassign(const BootRequest& request, Duration silence_limit) {
  role_ = MachineRole::in_use;
  const auto guest = co_await call(silence_limit);
  co_await send_identity(guest->channel(), request);
}

// A restored guest still has the secret of the machine that was saved. So connect with that secret,
// and then give the guest a new one.
Task<> Machine::handshake_after_restore(runtime::Runtime& runtime, const BootRequest& request) {
  co_await runtime.restore(pid(), request.snapshot->path());
  Task<std::unique_ptr<guest_client::GuestCall>> calling =
      runtime.traits().is_vm() ? call(kNoTimeout) : call_until_answered();
  const auto guest = co_await std::move(calling);
  secret_ = new_secret();
  co_await send_identity(guest->channel(), request);
}

// Connects to a restored gVisor guest, retrying with very short timeouts. runsc does not signal
// when its guest is back, and drops the packets that arrive earlier. TCP by itself would resend the
// SYN only after a second.
Task<std::unique_ptr<guest_client::GuestCall>> Machine::call_until_answered() {
  const Time start = now();
  for (;;) {
    const Duration timeout = std::max<Duration>((now() - start) / 64, 3ms);
    std::optional<std::unique_ptr<guest_client::GuestCall>> guest;
    try {
      co_await finishes_within(timeout, store_result(call(kNoTimeout), guest));
      if (!guest) continue;
      co_return std::move(*guest);
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
    }
    co_await sleep_for(timeout);
  }
}

Task<> Machine::send_identity(protocol::Channel& channel, const BootRequest& request) {
  const std::string id = request.named_as.value_or(request.id).str();
  protocol::Identity identity{.secret = secret_,
                              .host_name = "sbx-" + id.substr(id.rfind('-') + 1),
                              .unix_time_us = now().time_since_epoch().count(),
                              .user = request.image.user,
                              .process_limit = static_cast<uint32_t>(request.process_limit),
                              .output_bytes_per_process = request.output_bytes_per_process,
                              .entropy = random_bytes(64),
                              .trust_anchor = request.trust_anchor,
                              .workdir = request.image.workdir};
  identity.cpus = static_cast<uint32_t>(request.size.vcpu);
  identity.env = variables_of(request.image.env, request.env);
  identity.only_inspects = request.only_inspects;
  identity.runs_containers = request.image.runs_containers() && !request.only_inspects;
  for (const App& app : request.only_inspects ? std::vector<App>{} : request.image.apps)
    identity.apps.push_back({app.name, app.command, variables_of(request.image.env, app.env),
                             app.working_directory, app.user});
  for (const runtime::Drive& drive : request.drives)
    identity.mounts.push_back({drive.label, drive.path, drive.read_only});
  co_await channel.send(identity);
  co_await channel.expect<protocol::Ok>();
}

std::shared_ptr<Machine> Machine::adopt(const SandboxDir& dir) {
  const std::vector<pid_t> alive = dir.cgroup.processes();
  const auto record = alive.empty() ? std::nullopt : load_json_file<MachineRecord>(dir.record());
  // Finding the pid in the sandbox's cgroup proves that an unrelated process has not reused it.
  if (!record || std::ranges::count(alive, record->pid) == 0) return nullptr;
  // If the disk file has been replaced, as by restoring a backup, the engine still writes to the
  // old file. A snapshot would then pair its memory with a disk that it has never seen.
  if (!fs::exists(dir.disk()) || record->disk_inode != inode_of(dir.disk())) return nullptr;
  auto machine = std::make_shared<Machine>(
      dir, runtime::SandboxNetns::of_process(record->pid), Console{dir.console()}, record->pid,
      record->secret, record->usual_memory_limit.value_or(dir.cgroup.memory_limit()));
  machine->has_started_ = true;
  if (fs::exists(dir.pooled_mark())) machine->role_ = MachineRole::pooled;
  if (std::ranges::count(alive, record->restless) > 0) ::kill(record->restless.value(), SIGCONT);
  return machine;
}

Task<std::unique_ptr<guest_client::GuestCall>> Machine::call(Duration silence_limit) {
  if (held_for_) {
    co_await finishes_within(brief_hold_timeout(silence_limit),
                             hold_changed_.until([this] { return !held_for_; }));
    require_not_held();
  }
  if (std::optional<Stream> idle = group_->take_idle())
    co_return std::make_unique<guest_client::GuestCall>(group_, std::move(*idle), silence_limit);
  auto call = std::make_unique<guest_client::GuestCall>(group_, Stream{netns_.make_socket()},
                                                        silence_limit);
  co_await call->open(secret_);
  co_return call;
}

void Machine::set_held_for(std::optional<Shortage> shortage) {
  if (shortage == held_for_) return;
  if (!held_for_) held_since_ = now();
  held_for_ = shortage;
  hold_changed_.notify_all();
}

void Machine::require_not_held() const {
  if (held_for_)
    throw Error(Code::no_capacity, explain_hold(*held_for_)).with("reason", "sandbox_held");
}

void Machine::interrupt_calls_if_held_long(Duration silence_limit) {
  if (!held_for_ || is_frozen() || !has_open_calls() ||
      now() - held_since_ < brief_hold_timeout(silence_limit))
    return;
  end_calls(guest_client::CallGroup::Cut::frozen);
  reopen();
}

void Machine::reopen() {
  if (group_->state == guest_client::CallGroup::Cut::frozen)
    group_ = std::make_shared<guest_client::CallGroup>();
}

Task<> Machine::until_brief_calls_end() {
  const std::shared_ptr<guest_client::CallGroup> line = group_;
  co_await line->call_ended.until([&] { return line->brief.empty(); });
}

Stats Machine::stats() const {
  Stats stats{dir_.cgroup.usage()};
  // The file is already gone if the sandbox is being deleted.
  if (const auto origin = load_json_file<MachineConfig>(dir_.origin())) stats.size = origin->size;
  stats.disk_bytes = bytes_on_disk(dir_.disk());
  // Each line has "name:", eight columns for received traffic, and eight for sent traffic, each
  // group starting with bytes. What the host's end of the link received is what the guest sent.
  const std::string devices = read_file_or_empty(cat("/proc/", pid(), "/net/dev"));
  for (const std::string_view line : split(devices, '\n')) {
    const auto columns = split(line.substr(line.find(':') + 1), ' ');
    if (columns.size() < 9 || trim(line).starts_with("lo:")) continue;
    stats.sent_bytes += parse_number<int64_t>(columns[0]).value_or(0);
    stats.received_bytes += parse_number<int64_t>(columns[8]).value_or(0);
  }
  return stats;
}

Task<> Machine::run() {
  co_await race(process_.until_ended(), console_.follow());
  // Firecracker keeps running when its guest powers off, so it has to be killed.
  halted_ = !has_ended();
  process_.kill();
  co_await process_.until_ended();
  group_->cut(guest_client::CallGroup::Cut::stopped);
}

Task<> Machine::collect() {
  co_await process_.until_ended();
  process_.collect();
}

std::string Machine::describe_exit() {
  if (exit_description_.empty()) {
    const std::string how = process_.collect();
    const std::string note = console_note();
    // A kernel panic reboots the guest, which a VM's engine reports as a clean exit. So only the
    // console shows the panic.
    has_panicked_ = console_.shows_kernel_panic();
    exit_description_ =
        "the engine " + (dir_.cgroup.ran_out_of_memory() ? "ran out of memory" : how);
    if (halted_) exit_description_ = "the guest shut itself down";
    exit_description_ = (has_panicked_ ? "the guest's kernel panicked" : exit_description_) + note;
  }
  return exit_description_;
}

std::string Machine::console_note() {
  const std::string tail = console_.tail();
  return tail.empty() ? "" : "; its console ends:\n" + tail;
}

}  // namespace space::node
