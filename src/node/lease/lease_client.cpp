#include "node/lease/lease_client.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"

namespace space::node {

Task<> LeaseClient::run() {
  const rpc::Service service{[this](const rpc::Incoming& incoming) { return handle(incoming); },
                             [this] { return has_lease(); }};
  co_await race(rpc::serve(listener_, tls_, service), maintain_lease());
}

Task<SuspendReport> LeaseClient::suspend_all() {
  node_.begin_leaving();
  try {
    co_await send_heartbeat(std::nullopt);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The controller cannot be reached. Each suspend below will fail, and report that.
  }
  co_return co_await node_.suspend_all();
}

Task<> LeaseClient::handle(const rpc::Incoming& incoming) {
  if (incoming.caller != kControlName)
    throw Error(Code::unauthorized, "only the control plane may call a node");
  if (incoming.term > term_) {
    term_ = incoming.term.value_or(0);
    fenced_.notify_all();
  }
  if (incoming.term.value_or(term_) < term_) throw rpc::unreachable("another controller leads now");
  // AskCut needs no lease, so that a caller whose tunnel was closed by `fence` can learn why.
  if (incoming.name == AskCut::kName)
    return incoming.reply(node_.calls().dispatch(incoming.name, incoming.body, {}));
  if (!has_lease()) throw rpc::unreachable("the node ", settings_.name, " has no lease just now");
  if (incoming.name == CallGuest::kName) return node_.guests().tunnel(incoming);
  return incoming.reply(
      while_allowed(node_.calls().dispatch(incoming.name, incoming.body, {}), incoming.term));
}

Task<json::value> LeaseClient::while_allowed(Task<json::value> work, std::optional<int64_t> term) {
  std::optional<json::value> reply;
  co_await race(store_result(std::move(work), reply), until_fenced(term));
  co_return std::move(reply).value();
}

Task<> LeaseClient::until_fenced(std::optional<int64_t> term) {
  co_await fenced_.until([&] { return !is_working_ || term.value_or(term_) < term_; });
  throw rpc::unreachable("the node ", settings_.name, " has lost its lease, or has a new leader");
}

Task<> LeaseClient::maintain_lease() {
  for (;;) {
    try {
      co_await run_until_lease_lost();
    } catch (const Error& error) {
      // The controller has refused this node permanently, for example because the node was
      // terminated, so retrying is pointless.
      if (error.code() == Code::forbidden) throw;
      if (std::exchange(last_problem_, error.what()) != error.what())
        log::warn("no lease: ", last_problem_);
    }
    co_await fence();
    co_await sleep_for(500ms);
  }
}

// Obtains a lease, thaws the sandboxes, and keeps renewing the lease. Returns when it is lost.
Task<> LeaseClient::run_until_lease_lost() {
  if (!has_started_) {
    // Fetch the root certificate before listing the residents, because whether a pool slot is up to
    // date depends on it.
    const HeartbeatReply first = co_await send_heartbeat(std::nullopt);
    co_await node_.start(first.trust_anchor);
    has_started_ = true;
  }
  std::vector<Resident> residents = co_await node_.residents();
  const HeartbeatReply reply = co_await send_heartbeat(std::move(residents));
  // The reply was slow, as when a network partition has just healed. With so little of the lease
  // left, the sandboxes would be thawed only to be frozen again, so ask for a new lease.
  if (lease_end_ - Watchdog::clock() < lease_ * 2 / 3)
    throw Error(Code::unavailable, "the controller's answer took a third of the lease");
  last_problem_.clear();
  co_await race(race(renew_periodically(), until_lease_ends()), resume(reply));
  log::warn("the lease is lost: sandboxes are frozen until a controller answers");
}

Task<> LeaseClient::resume(HeartbeatReply reply) {
  co_await node_.destroy_superseded(reply);
  is_working_ = true;
  watchdog_.allow_until(lease_end_);
  for (const auto& [id, machine] : node_.core().table.machines()) {
    // Pooled machines keep their state: a pooled VM is paused by its engine, and a pooled gVisor
    // sandbox must stay in its frozen cgroup.
    if (machine->role() != MachineRole::pooled && !machine->health().held_for)
      node_.core().cgroup.child(id.str()).set_frozen(false);
    if (cut_by_fence_.erase(id) > 0) machine->reopen();
  }
  co_await node_.apply_heartbeat_reply(reply);
  log::info("ready on ", listener_.address(), " with ", node_.host().title, ", as node ",
            settings_.name);
  co_await sleep_forever();
}

Task<HeartbeatReply> LeaseClient::send_heartbeat(std::optional<std::vector<Resident>> residents) {
  NodeReport report = co_await node_.report();
  report.lease = lease_;
  Heartbeat heartbeat{settings_.name, settings_.advertised, node_.host(), std::move(report),
                      std::move(residents)};
  const Address own = listener_.address();
  const bool is_wildcard = own.ip() == "0.0.0.0" || own.ip() == "::";
  if (heartbeat.address.empty() && !(is_wildcard && controllers_.local_ip().empty()))
    heartbeat.address =
        Address::of_ip(is_wildcard ? controllers_.local_ip() : own.ip(), own.port()).str();
  const Duration sent = Watchdog::clock();
  const HeartbeatReply reply = co_await controllers_.ask(heartbeat);
  if (!reply.wants_residents) {
    lease_ = reply.lease;
    lease_end_ = sent + reply.lease;
  }
  co_return reply;
}

// Sends heartbeats. Returns if the lease has lapsed, or the controller no longer honours it.
Task<> LeaseClient::renew_periodically() {
  Duration pause = lease_ / 4;
  for (;;) {
    co_await sleep_for(std::min<Duration>(pause, 5s));
    try {
      const Duration old_end = lease_end_;
      // The timeout leaves enough of the lease to try another controller if this one is silent.
      const HeartbeatReply reply =
          co_await with_deadline(lease_ / 3, "a heartbeat", send_heartbeat(std::nullopt));
      if (reply.wants_residents) co_return;
      if (is_working_) watchdog_.allow_until(lease_end_);
      // The lease lapsed before this renewal, so the watchdog may have frozen the sandboxes.
      if (Watchdog::clock() >= old_end) co_return;
      pause = lease_ / 4;
    } catch (const Error& error) {
      if (error.code() == Code::forbidden) co_return;
      if (error.code() == Code::deadline) {
        // Close the connections, so that other requests to the silent controller are retried too.
        controllers_.cut();
        controllers_.try_next_address();
      }
      pause = lease_ / 20;
    }
  }
}

Task<> LeaseClient::until_lease_ends() {
  while (Watchdog::clock() < lease_end_)
    co_await sleep_for(std::min<Duration>(lease_end_ - Watchdog::clock(), 1s));
}

Task<> LeaseClient::fence() {
  if (!std::exchange(is_working_, false)) co_return;
  fenced_.notify_all();
  watchdog_.allow_until({});
  watchdog_.enforce();
  for (const auto& [id, machine] : node_.core().table.machines()) {
    if (machine->is_frozen()) continue;
    machine->end_calls(guest_client::CallGroup::Cut::frozen);
    cut_by_fence_.insert(id);
  }
  co_await node_.network().disconnect_all();
}

}  // namespace space::node
