#pragma once

#include "store/store.hpp"

namespace space::cluster {

// Which controller leads, as one record that its holder keeps changing. Each new leader has a
// higher term, which the database and the nodes both check, so timing decides only how soon one
// takes over.
class Leadership {
 public:
  explicit Leadership(store::Store& store) : store_(store) {}

  // Returns the term.
  Task<int64_t> until_elected();
  Task<> until_replaced(int64_t term);
  // So that the next need not wait.
  Task<> resign(int64_t term);

  // For the store of a leader's own work.
  static store::Store::Job guard(int64_t term);

 private:
  store::Store& store_;
};

}  // namespace space::cluster
