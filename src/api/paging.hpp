#pragma once

#include "http/server.hpp"
#include "store/records.hpp"

namespace space::api {

// Cursor pagination for one list request, through `?limit` and `?cursor`. A cursor is a position in
// the collection, signed together with the collection's name, so that a client can neither forge it
// nor use it on another collection.
class Pager {
 public:
  Pager(const http::Exchange& exchange, std::string_view secret, std::string_view collection);

  // Returns how many items to fetch: one more than the page size, to detect a further page.
  size_t fetch_count() const { return limit_ + 1; }
  // Returns the position of the last item of the previous page, or "" for the first page.
  const std::string& position() const { return position_; }

  // Builds the response for one page. `view` returns an item's JSON, and `position_of` returns the
  // position to put in the cursor if that item is the last on the page.
  template <class Item, class View, class PositionOf>
  http::Response respond(const std::vector<Item>& fetched, const View& view,
                         const PositionOf& position_of) const {
    std::string data;
    size_t count = 0;
    for (; count < std::min(fetched.size(), limit_); ++count) {
      const std::string item = to_text(view(fetched[count]));
      if (count > 0 && data.size() + item.size() > kMaxPageBytes) break;
      data += cat(count > 0 ? "," : "", item);
    }
    return page(data, count < fetched.size() ? cursor_for(position_of(fetched[count - 1])) : "");
  }

 private:
  static constexpr size_t kMaxPageBytes = 8 * kMiB;

  std::string cursor_for(std::string_view position) const;
  static http::Response page(std::string_view data, std::string_view cursor);

  std::string key_;
  size_t limit_ = 100;
  std::string position_;
};

// For collections that are sorted newest first: `newest_first_key` encodes an item's position as
// text, and `newest_first_position` decodes it from the request's cursor.
template <class Item>
std::string newest_first_key(const Item& item) {
  return cat(item.created_at.time_since_epoch().count(), '-', item.id);
}
store::Position newest_first_position(const Pager& pager);

// Builds the requested page of a small collection that was fetched whole, newest first.
template <class Item, class View>
http::Response newest_first_page(const Pager& pager, std::vector<Item> all, const View& view) {
  const store::Position after = newest_first_position(pager);
  std::erase_if(all, [&](const Item& item) { return after.has_passed(item); });
  return pager.respond(all, view, newest_first_key<Item>);
}

// For collections that are sorted by a falling number: returns the number to list below.
int64_t highest_first_position(const Pager& pager);

}  // namespace space::api
