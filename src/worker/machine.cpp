#include "worker/machine.hpp"

#include "base/crypto.hpp"
#include "base/json_file.hpp"

namespace space::worker {
namespace {

struct Record {
  int format = 1;
  pid_t pid = 0;
  std::string secret;
};
BOOST_DESCRIBE_STRUCT(Record, (), (format, pid, secret))

}  // namespace

std::shared_ptr<Machine> Machine::launch(const Site& site, runtime::Runtime& runtime,
                                         const BootRequest& request,
                                         const runtime::Throttle& throttle) {
  const std::optional<Snapshot>& snapshot = request.snapshot;
  std::string secret = snapshot ? snapshot->agent_secret() : "";
  site.cgroup.create(runtime.host_limits(request.size));
  runtime::Link link = runtime::Link::create(runtime.traits().link);
  Listener greeter{link.make_socket(), Address::of_ip(protocol::kHostIp, protocol::kAgentPort)};
  Console console{site.console()};
  const std::vector<Fd> memberships = site.cgroup.open_memberships();
  const pid_t pid = runtime.launch({request.id, request.size, request.image.file, site.disk(), link,
                                    memberships, console.fd(), throttle,
                                    snapshot ? std::optional{snapshot->files()} : std::nullopt});
  auto machine =
      std::make_shared<Machine>(site, std::move(link), std::move(console), pid, std::move(secret));
  machine->greeter_ = std::move(greeter);
  return machine;
}

Task<> Machine::greet(runtime::Runtime& runtime, const BootRequest& request, Duration limit) {
  Task<> meeting = request.snapshot ? meet_restored(runtime, request) : meet_booted(request);
  const bool in_time = co_await finishes_within(limit, race(std::move(meeting), run()));
  greeter_.reset();
  if (has_ended()) throw Error(Code::internal, "the guest did not boot: ", post_mortem());
  if (!in_time)
    throw Error(Code::deadline, "the guest did not boot within ", format_duration(limit),
                console_note());
  co_await offload([&] {
    // Only now, because a boot is quicker without it, and until now the guest has run only our
    // code.
    site_.cgroup.limit_cpus(request.size.vcpu);
    // Not synced: after a power cut there is no machine to adopt.
    save_json_file(site_.record(), Record{.pid = process_.pid(), .secret = secret_},
                   {.durable = false});
  });
}

Task<> Machine::meet_booted(const BootRequest& request) {
  protocol::Channel channel{co_await greeter_.value().accept()};
  set_reset_on_close(channel.stream().fd(), true);
  co_await hand_over_identity(channel, request);
}

// The guest still knows only the secret of the machine that was saved.
Task<> Machine::meet_restored(runtime::Runtime& runtime, const BootRequest& request) {
  co_await runtime.restore(pid());
  const auto guest = co_await call(1h);  // The limit on the whole start applies.
  co_await hand_over_identity(guest->channel(), request);
}

Task<> Machine::hand_over_identity(protocol::Channel& channel, const BootRequest& request) {
  secret_ = new_secret();
  const std::string& id = request.id.str();
  protocol::Identity identity{.secret = secret_,
                              .host_name = "sbx-" + id.substr(id.rfind('-') + 1),
                              .unix_time_us = now().time_since_epoch().count(),
                              .user = request.image.user,
                              .process_limit = static_cast<uint32_t>(request.size.process_limit()),
                              .output_bytes_per_process = request.output_bytes_per_process};
  for (const Environment* env : {&request.image.env, &request.env}) {
    for (const auto& [name, value] : *env) identity.env.push_back({name, value});
  }
  co_await channel.send(identity);
  co_await channel.expect<protocol::Ok>();
}

std::shared_ptr<Machine> Machine::adopt(const Site& site) {
  const std::vector<pid_t> alive = site.cgroup.processes();
  const auto record = alive.empty() ? std::nullopt : load_json_file<Record>(site.record());
  // Being in the sandbox's cgroup proves that the pid has not passed to a stranger.
  if (!record || std::ranges::count(alive, record->pid) == 0) return nullptr;
  return std::make_shared<Machine>(site, runtime::Link::of_process(record->pid),
                                   Console{site.console()}, record->pid, record->secret);
}

Task<std::unique_ptr<GuestCall>> Machine::call(Duration silence_limit) {
  auto call = std::make_unique<GuestCall>(line_, link_.make_socket(), silence_limit);
  co_await call->open(secret_);
  co_return call;
}

Stats Machine::stats() const {
  Stats stats{site_.cgroup.usage()};
  // "name: bytes" and seven more columns for what our end received, then the same for what it sent.
  const std::string devices = read_file_or_empty(cat("/proc/", pid(), "/net/dev"));
  for (const std::string_view line : split(devices, '\n')) {
    const auto columns = split(line.substr(line.find(':') + 1), ' ');
    if (columns.size() < 9 || trim(line).starts_with("lo:")) continue;
    stats.sent_bytes += parse_number<int64_t>(columns[0]).value_or(0);
    stats.received_bytes += parse_number<int64_t>(columns[8]).value_or(0);
  }
  return stats;
}

Task<> Machine::save(runtime::Runtime& runtime, Snapshot into, std::optional<Snapshot> previous) {
  runtime::SnapshotFiles files = into.files();
  if (previous) files.memory = into.changes();
  co_await offload([&] { make_folder(into.folder(), 0700); });
  const auto kind = previous ? runtime::SnapshotKind::diff : runtime::SnapshotKind::full;
  co_await runtime.save(pid(), kind, std::move(files));
  co_await offload([&, secret = secret_] {
    if (previous) into.apply_changes_to(*previous);
    clone_file(site_.disk(), into.disk());
    into.seal(secret);
  });
}

Task<> Machine::run() {
  co_await race(process_.until_ended(), console_.follow());
  // Firecracker lives on when its guest powers off.
  halted_ = !has_ended();
  process_.kill();
  co_await process_.until_ended();
  line_->cut();
}

Task<> Machine::collect() {
  co_await process_.until_ended();
  process_.collect();
}

std::string Machine::post_mortem() {
  if (ending_.empty()) {
    const std::string how = process_.collect();
    const std::string note = console_note();
    // A panic restarts the guest, which a VM's engine takes for a clean end.
    const bool panicked = note.find("Kernel panic") != std::string::npos;
    ending_ = "the engine " + (site_.cgroup.ran_out_of_memory() ? "ran out of memory" : how);
    if (halted_) ending_ = "the guest shut itself down";
    ending_ = (panicked ? std::string{kPanicked} : ending_) + note;
  }
  return ending_;
}

std::string Machine::console_note() {
  const std::string tail = console_.tail();
  return tail.empty() ? "" : "; its console ends:\n" + tail;
}

}  // namespace space::worker
