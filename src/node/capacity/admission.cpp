#include "node/capacity/admission.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/log.hpp"

namespace space::node {

Task<Admission::Ticket> Admission::enter(Request request) {
  const auto refuse = [&](const auto&... why) {
    return Error(Code::no_capacity, "the node has ", capacity_.memory_mib,
                 " MiB for sandboxes, too little for one of ", request.size_mib, " MiB", why...)
        .with("reason", "node_memory_capacity");
  };
  if (request.size_mib > capacity_.memory_mib) throw refuse();

  Waiter waiter{.request = request, .round = round_ + 1};
  for (const Waiter* other : waiting_) {
    if (other->request.org == request.org) waiter.round = std::max(waiter.round, other->round + 1);
  }
  waiting_.insert(std::ranges::find_if(
                      waiting_, [&](const Waiter* other) { return other->round > waiter.round; }),
                  &waiter);
  const Defer leave{[&] { waiting_.remove(&waiter); }};
  dispatch();
  co_await waiter.decided.until([&] { return waiter.ticket || waiter.has_expired; });
  if (waiter.ticket) co_return std::move(*waiter.ticket);
  throw refuse(" beside those that run, and none made room within ",
               format_duration(capacity_.wait_timeout));
}

bool Admission::has_room_for_background(const Request& request) const {
  // Require a margin of free memory, so that the very next create does not evict this machine
  // again.
  return waiting_.empty() &&
         fits({.size_mib = request.size_mib, .start_mib = 3 * request.start_mib},
              free_mib_() - capacity_.memory_mib / 10);
}

std::optional<Admission::Ticket> Admission::try_enter_background(const Request& request) {
  return has_room_for_background(request) ? std::optional{issue(request, 0)} : std::nullopt;
}

Admission::Share Admission::occupy(int64_t size_mib) {
  committed_mib_ += size_mib;
  return make_shared_guard([this, size_mib] {
    committed_mib_ -= size_mib;
    dispatch();
  });
}

bool Admission::fits(const Request& request, int64_t free_mib) const {
  return static_cast<double>(committed_mib_ + request.size_mib) <=
             static_cast<double>(capacity_.memory_mib) * capacity_.overcommit &&
         promised_mib_ + request.start_mib <= free_mib;
}

Admission::Ticket Admission::issue(const Request& request, size_t turns) {
  turns_taken_ += turns;
  promised_mib_ += request.start_mib;
  const auto release = [this, turns, promised = request.start_mib] {
    turns_taken_ -= turns;
    promised_mib_ -= promised;
    dispatch();
  };
  return {make_shared_guard(release), occupy(request.size_mib)};
}

// Issues tickets to the waiters that fit, in queue order. A waiter that does not fit keeps its
// place, but does not block smaller ones behind it.
void Admission::dispatch() {
  is_short_ = false;
  if (waiting_.empty() || turns_taken_ == turns_) return;
  const int64_t free_mib = free_mib_();
  for (auto next = waiting_.begin(); next != waiting_.end() && turns_taken_ < turns_;) {
    Waiter& waiter = **next;
    if (fits(waiter.request, free_mib)) {
      waiter.ticket = issue(waiter.request, 1);
      round_ = std::max(round_, waiter.round);
    } else {
      if (!waiter.short_since) waiter.short_since = now();
      waiter.has_expired = now() - *waiter.short_since > capacity_.wait_timeout;
    }
    if (waiter.ticket || waiter.has_expired) {
      waiter.decided.notify_all();
      next = waiting_.erase(next);
    } else {
      is_short_ = true;
      ++next;
    }
  }
  if (is_short_) shortage_.notify_all();
}

Task<> Admission::run() {
  for (;;) {
    co_await shortage_.until([this] { return is_short_; });
    bool has_made_room = false;
    try {
      const bool may_preempt = std::ranges::any_of(
          waiting_, [](const Waiter* each) { return each->request.may_preempt; });
      if (make_room_) has_made_room = co_await make_room_(may_preempt);
    } catch (const Error& error) {
      log::warn("cannot make room: ", error.what());
    }
    if (!has_made_room) co_await sleep_for(100ms);
    dispatch();
  }
}

}  // namespace space::node
