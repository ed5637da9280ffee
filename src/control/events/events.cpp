#include "control/events/events.hpp"

namespace space::control {

using store::Records;

Events::Events(store::Store& store, Bus& bus) : store_(store) {
  for (const Topic topic : {Topic::changed, Topic::images, Topic::revoked}) {
    subscriptions_.push_back(bus.listen(topic, [this](std::string_view) {
      ++version_;
      changed_.notify_all();
    }));
  }
}

Task<std::vector<Event>> Events::list(OrgId org, Query query, size_t limit) {
  co_return co_await store_.read(
      [&](Records& records) { return records.events.list(org, query, limit); });
}

Task<int64_t> Events::last_sequence(OrgId org) {
  co_return co_await store_.look_up([&](Records& records) { return records.events.last(org); });
}

Task<Events::Batch> Events::next_batch(OrgId org, Query query, Issuer reader) {
  constexpr size_t kMaxEvents = 200;
  co_return co_await store_.read([&](Records& records) {
    if (!records.token_grants.is_valid({org.str(), reader}))
      throw Error(Code::unauthorized, "the key or login that opened this stream has ended");
    Batch batch{records.events.list(org, query, kMaxEvents)};
    batch.has_more = batch.events.size() == kMaxEvents;
    batch.position = batch.has_more ? batch.events.back().sequence : records.events.last(org);
    batch.missed = std::max<int64_t>(records.events.first(org) - 1 - query.after, 0);
    return batch;
  });
}

Task<> Events::wait(uint64_t seen_version) {
  // Every waiter wakes for any sandbox's change, so on a busy server each reads many at a time.
  co_await sleep_for(50ms);
  // A retry falls due without any sign, and not every change is published.
  co_await finishes_within(1s, changed_.until([&] { return version_ != seen_version; }));
}

}  // namespace space::control
