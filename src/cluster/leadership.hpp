#pragma once

#include "store/store.hpp"

namespace space::cluster {

// Leader election among controllers, through one record in the store that the leader keeps
// renewing. Each new leader gets a higher term, which the database and the nodes both check as a
// fencing token. So safety does not depend on timing, which only decides how fast a failover is.
class LeaderElection {
 public:
  explicit LeaderElection(store::Store& store) : store_(store) {}

  // Waits until this controller becomes the leader, and returns its term.
  Task<int64_t> until_elected();
  // Renews the leader's record periodically. Returns when another controller has taken over.
  Task<> until_replaced(int64_t term);
  // Gives up the leadership, so that the next leader need not wait for the election timeout.
  Task<> resign(int64_t term);

  // Returns a check for the leader's store to run in its write transactions. The check throws if
  // `term` is no longer current, so that a former leader cannot write.
  static store::Store::Job guard(int64_t term);

 private:
  store::Store& store_;
};

}  // namespace space::cluster
