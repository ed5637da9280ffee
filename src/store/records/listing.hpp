// Types that the queries of several tables share for paging and counting.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "base/time.hpp"

namespace space::store {

// A paging cursor in a list that is ordered by creation time, usually newest first: the creation
// time and id of the last item of the previous page. The default value asks for the first page.
struct Position {
  Time created_at = Time::max();
  std::string id;

  // Returns whether `item` belongs to an earlier page of a list that has the newest first.
  template <class Item>
  bool has_passed(const Item& item) const {
    return std::tie(item.created_at, item.id.str()) >= std::tie(created_at, id);
  }
};

// The number of records in each state, by the name of the state.
using StateCounts = std::map<std::string, int64_t>;

}  // namespace space::store
