#pragma once

#include <deque>

#include "http/reader.hpp"

namespace space::gateway {

// A connection to an upstream server, for HTTP.
struct Link {
  Link(Stream connected, std::string to, Guard counted)
      : stream(std::move(connected)), destination(std::move(to)), count(std::move(counted)) {}

  Stream stream;
  http::Reader reader{stream};
  std::string destination;  // Links with the same text can stand in for each other.
  Guard count;
  std::optional<Time> idle_since;  // Unset until it has carried a request.
};

// HTTP/1 links that wait for another request.
class IdleLinks {
 public:
  explicit IdleLinks(size_t limit) : limit_(limit) {}

  void put(std::unique_ptr<Link> link);
  // Returns the newest link to `destination` that the server has not closed, or null.
  std::unique_ptr<Link> take(const std::string& destination);
  void move_to(IdleLinks& other);
  void clear() { links_.clear(); }
  // Closes each link once it has waited for `limit`. Runs until cancelled.
  Task<> expire(Duration limit);

 private:
  size_t limit_;
  std::deque<std::unique_ptr<Link>> links_;  // Oldest first.
  Notifier added_;
};

}  // namespace space::gateway
