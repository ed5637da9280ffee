#include "node/network/network_service.hpp"

#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/log.hpp"
#include "base/sparse.hpp"
#include "runtime/host/egress_listeners.hpp"

namespace space::node {

namespace {

// Runs `work`, and only logs a failure, so that one sandbox's error does not affect the others.
Task<> logging_failure(SandboxId id, Task<> work) {
  try {
    co_await std::move(work);
  } catch (const Error& error) {
    log::warn("cannot set up the network of ", id, ": ", error.what());
  }
}

}  // namespace

NetworkService::NetworkService(NodeCore& core, rpc::Peer& control_plane, RecordingFiles& recordings,
                               const gateway::Settings& settings)
    : table_(core.table),
      control_plane_(control_plane),
      recordings_(recordings),
      gateways_(settings),
      files_(core.settings.data_dir),
      cache_(core.settings.data_dir, settings.cache_mib * kMiB),
      trust_(core.table, core.objects.scratch()) {}

void NetworkService::use(std::string trust_anchor) {
  table_.use_network({std::move(trust_anchor), [this](const SandboxId& id) { return connect(id); },
                      [this](const SandboxId& id) { return disconnect(id); },
                      [this](const SandboxId& id) { return update_trust(id); }});
}

Task<> NetworkService::stop() {
  table_.use_network({});
  for (GatewayProcess& process : gateways_.all()) co_await process.stop();
}

Task<> NetworkService::connect(SandboxId id) {
  sent_[id].digest.clear();
  co_await send_rules(std::move(id), Update::attach);
}

Task<> NetworkService::send_rules(SandboxId id, Update update) {
  const bool attaches = update == Update::attach;
  const Hold held = send_locks_.hold(id);
  const Semaphore::Permit turn = co_await held->acquire();
  if (!sent_.contains(id)) co_return;
  AskRules question{id, update == Update::amend ? sent_[id].digest : ""};
  if (build_guests_.contains(id)) question.of_build = build_guests_.at(id);
  const std::optional<Rules> rules = co_await control_plane_.ask(question);
  if (!rules) {
    if (attaches) sent_.erase(id);
    co_await disconnect(id);
    co_return;
  }
  // Unless `is_open` is set, the gateway only refuses and logs connections. The sandbox can run
  // without that, so a failure to attach it is only logged.
  Task<> applied = apply(id, *rules, update);
  Task<> checked =
      rules->is_open || !attaches ? std::move(applied) : logging_failure(id, std::move(applied));
  co_await std::move(checked);
}

Task<> NetworkService::apply(SandboxId id, Rules rules, Update update) {
  if (!sent_.contains(id)) co_return;
  const std::shared_ptr<Machine> machine = table_.machine(id);
  if (rules.is_open && !sent_[id].is_steered) {
    co_await offload([&] { runtime::divert_tcp_to_gateway(machine->link()); });
    if (!sent_.contains(id)) co_return;
    sent_[id].is_steered = true;
  }
  // A sandbox that gets its first policy is attached afresh, to the process that will serve it.
  if (GatewayProcess& before = gateways_.of(id);
      rules.is_open && rules.charter && gateways_.place(id)) {
    if (update != Update::attach && &gateways_.of(id) != &before)
      co_await release(before, gateway::Verb::forget, id);
    update = Update::attach;
  }
  if (rules.charter && sent_.contains(id)) {
    const bool attaches = update == Update::attach;
    SentRules next = sent_[id];
    co_await choose_recording(id, rules, update, next);
    gateway::Attachments files = co_await offload(
        [&] { return open_files(id, rules, next, attaches ? machine.get() : nullptr); });
    if (!sent_.contains(id)) co_return;
    gateway::Request request{.verb = attaches ? gateway::Verb::attach : gateway::Verb::amend,
                             .sandbox = id,
                             .charter = rules.charter,
                             .journal_max_bytes = next.journal ? next.journal->max_bytes : 0};
    const gateway::Report report =
        co_await gateways_.of(id).ask(std::move(request), std::move(files));
    if (!sent_.contains(id)) co_return;
    next.digest = report.is_attached || attaches ? rules.digest : "";
    next.follows_files = rules.follows_files;
    next.intercepts = rules.intercepts_for.has_value();
    next.guest_knows_interception = sent_[id].guest_knows_interception;
    co_await seal_when_free(std::exchange(sent_[id], std::move(next)).journal);
  }
  if (rules.problem) throw rules.problem->error();
}

Task<> NetworkService::choose_recording(const SandboxId& id, const Rules& rules, Update update,
                                        SentRules& next) {
  std::exception_ptr failure;
  try {
    next.replay = nullptr;
    if (rules.replay) next.replay = co_await recordings_.join(*rules.replay);
    if (next.journal && next.journal->part.name == rules.record && update == Update::amend)
      co_return;
    const int64_t unsealed_bytes = next.journal ? size_of(next.journal->file) : 0;
    next.journal = nullptr;
    if (rules.record.empty()) co_return;
    next.journal = std::make_shared<RecordingFiles::Journal>(
        co_await recordings_.begin(rules.intercepts_for.value(), rules.record));
    next.journal->max_bytes -= unsealed_bytes;
    co_return;
  } catch (const Error&) {
    if (update == Update::rotate) throw;
    failure = std::current_exception();
  }
  // The old rules must not stay in force: they may let out what is now to be replayed.
  if (sent_.contains(id)) sent_[id].digest.clear();
  co_await release(gateways_.of(id), gateway::Verb::detach, id);
  std::rethrow_exception(failure);
}

// Blocks.
gateway::Attachments NetworkService::open_files(const SandboxId& id, const Rules& rules,
                                                const SentRules& next,
                                                const Machine* to_attach) const {
  using enum gateway::Attachment;
  gateway::Attachments files;
  if (to_attach != nullptr) {
    runtime::EgressListeners listeners = runtime::open_egress_listeners(to_attach->link());
    files[tcp] = std::move(listeners.tcp);
    files[dns] = std::move(listeners.dns);
    files_.open_log(id, files);
    if (rules.is_open) files_.open_resolutions(id, rules.copy_of, files);
  }
  if (Fd folder = rules.intercepts_for ? cache_.open(*rules.intercepts_for) : Fd{})
    files[cache] = std::move(folder);
  const auto copy_of = [](const Fd& file) {
    return Fd{check(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0), "copy a descriptor")};
  };
  if (next.journal) files[journal] = copy_of(next.journal->file);
  if (next.replay) {
    files[replay] = copy_of(next.replay->file);
    files_.open_progress(id, rules.copy_of, files);
  }
  return files;
}

// A failure is only logged. The journal stays on the disk, and `tidy_periodically` tries again.
Task<> NetworkService::seal_when_free(std::shared_ptr<RecordingFiles::Journal> journal) {
  if (!journal) co_return;
  const RecordingPart part = std::exchange(journal, nullptr)->part;
  try {
    co_await recordings_.seal(part.id);
  } catch (const Error& error) {
    log::warn("cannot store a part of the recording ", part.name, " yet: ", error.what());
  }
}

Task<> NetworkService::seal(RecordingPartId part) {
  std::optional<SandboxId> writer;
  for (const auto& [id, sent] : sent_) {
    if (sent.journal && sent.journal->part.id == part) writer = id;
  }
  if (writer) co_await send_rules(*writer, Update::rotate);
  co_await recordings_.seal(part);
}

Task<> NetworkService::update_trust(SandboxId id) {
  const auto sent = sent_.find(id);
  if (sent == sent_.end() || sent->second.intercepts == sent->second.guest_knows_interception ||
      !table_.is_running(id) || table_.machine(id)->is_frozen())
    co_return;
  const protocol::SetTrust request{sent->second.intercepts, build_guests_.contains(id)};
  try {
    co_await trust_.tell(id, request);
    if (sent_.contains(id)) sent_[id].guest_knows_interception = request.intercepts;
  } catch (const Error& error) {
    log::warn(id, " has not been told to trust the gateway: ", error.what());
  }
}

Task<> NetworkService::disconnect(SandboxId id) {
  auto sent = sent_.extract(id);
  if (!sent) co_return;
  gateways_.note_stopped(id);
  co_await release(gateways_.of(id), gateway::Verb::detach, id);
  co_await seal_when_free(std::move(sent.mapped().journal));
}

Task<> NetworkService::forget(SandboxId id) {
  build_guests_.erase(id);
  co_await release(gateways_.of(id), gateway::Verb::forget, id);
  gateways_.forget(id);
  co_await offload([&] { files_.remove(id); });
}

Task<> NetworkService::release(GatewayProcess& process, gateway::Verb verb, SandboxId id) {
  gateway::Request request{verb, id};
  try {
    co_await process.ask(std::move(request));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A gateway that fails is killed, which also drops the sandbox.
  }
}

Task<> NetworkService::refresh(SandboxId id) {
  if (!table_.is_running(id)) co_return;
  const Update update = sent_[id].digest.empty() ? Update::attach : Update::amend;
  co_await send_rules(id, update);
  co_await update_trust(id);
}

Task<> NetworkService::refresh_all() {
  for (const SandboxId& id : connected())
    co_await logging_failure(id, send_rules(id, Update::amend));
}

Task<> NetworkService::connect_all() {
  for (const auto& [id, machine] : std::map{table_.machines()}) {
    if (table_.is_running(id)) co_await logging_failure(id, connect(id));
  }
}

Task<> NetworkService::disconnect_all() {
  for (const auto& [id, sent] : std::exchange(sent_, {}))
    co_await release(gateways_.of(id), gateway::Verb::detach, id);
}

Task<> NetworkService::run() {
  return race(race(reconnect_after_loss(0), refresh_periodically()),
              race(tidy_periodically(), cache_.run()));
}

// Watches the gateway processes from this one on.
Task<> NetworkService::reconnect_after_loss(size_t first_process) {
  if (first_process == gateways_.all().size()) return sleep_forever();
  return race(keep_attached(gateways_.all()[first_process]),
              reconnect_after_loss(first_process + 1));
}

Task<> NetworkService::keep_attached(GatewayProcess& process) {
  for (;;) {
    co_await process.until_lost();
    // Pause, so that a guest which can crash the gateway cannot cause a busy loop of restarts.
    co_await sleep_for(250ms);
    for (const SandboxId& id : connected()) {
      if (sent_.contains(id) && &gateways_.of(id) == &process)
        co_await logging_failure(id, connect(id));
    }
  }
}

std::set<SandboxId> NetworkService::connected() const {
  std::set<SandboxId> ids;
  for (const auto& [id, sent] : sent_) ids.insert(id);
  return ids;
}

Task<> NetworkService::tidy_periodically() {
  for (;;) {
    try {
      recordings_.drop_unused();
      co_await recordings_.seal_abandoned();
      co_await offload([this, running = connected()] { files_.remove_old(running); });
    } catch (const Error& error) {
      log::warn("cannot store an open part of a recording yet: ", error.what());
    }
    co_await sleep_for(1min);
  }
}

Task<> NetworkService::refresh_periodically() {
  constexpr uint64_t kRoundsInAMinute = 12;
  constexpr int64_t kPartBytes = 256 * kMiB;
  std::set<SandboxId> unattached;
  for (uint64_t rounds = 1;; ++rounds) {
    co_await sleep_for(5s);
    // A machine that is unattached in two consecutive rounds is not just in the middle of
    // attaching, so connect it again.
    const std::set<SandboxId> suspects = std::exchange(unattached, {});
    for (const SandboxId& id : connected()) {
      if (!sent_.contains(id)) continue;
      const SentRules& sent = sent_.at(id);
      // A part is safe from the loss of its node only once it is sealed.
      const int64_t unsealed_bytes = sent.journal ? size_of(sent.journal->file) : 0;
      if (!sent.digest.empty() &&
          unsealed_bytes > (rounds % (5 * kRoundsInAMinute) == 0 ? 0 : kPartBytes)) {
        co_await logging_failure(id, send_rules(id, Update::rotate));
      } else if (!sent.digest.empty()) {
        // Poll, because secret files change without notice, and a RefreshNetwork may have been
        // lost.
        if (sent.follows_files || (sent.is_steered && rounds % kRoundsInAMinute == 0))
          co_await logging_failure(id, send_rules(id, Update::amend));
      } else if (suspects.contains(id)) {
        co_await logging_failure(id, connect(id));
      } else {
        unattached.insert(id);
      }
    }
  }
}

Task<gateway::Report> NetworkService::report(SandboxId id, bool with_log) {
  gateway::Request request{.verb = gateway::Verb::report, .sandbox = id, .with_log = with_log};
  gateway::Report report = co_await gateways_.of(id).ask(std::move(request));
  if (with_log && !report.is_attached)
    report.log = co_await offload([&] { return files_.read_log(id); });
  co_return report;
}

}  // namespace space::node
