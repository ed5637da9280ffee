#pragma once

#include "control/bus.hpp"
#include "store/store.hpp"

namespace space::control {

// Reads an organisation's events, and waits for new ones.
class Events {
 public:
  using Query = store::EventRecords::Query;

  struct Batch {
    std::vector<Event> events;
    int64_t position = 0;  // Where the next batch starts. It passes over events that do not match.
    int64_t missed = 0;    // How many events after the asked position have expired.
    bool has_more = false;
  };

  Events(store::Store& store, Bus& bus);

  Task<std::vector<Event>> list(OrgId org, Query query, size_t limit);
  Task<int64_t> last_sequence(OrgId org);
  // Returns the next events for a stream. Throws once the reader's key or login has been revoked.
  Task<Batch> next_batch(OrgId org, Query query, Issuer reader);

  // Counts the signs that there may be new events. Read it before reading the store, and then pass
  // it to `wait`.
  uint64_t version() const { return version_; }
  // Returns when there may be new events, and in any case after a short while.
  Task<> wait(uint64_t seen_version);

 private:
  store::Store& store_;
  uint64_t version_ = 0;
  Notifier changed_;
  std::vector<Bus::Subscription> subscriptions_;
};

}  // namespace space::control
