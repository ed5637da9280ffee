#pragma once

#include "base/socket.hpp"
#include "runtime/host/sandbox_netns.hpp"

namespace space::cli {

// Two web sites in a network that has no route out, so that trying a network policy sends nothing
// anywhere. The calling thread, and what it starts, is in that network while this object lives.
class MockSites {
 public:
  // Both are in a range that is reserved for examples.
  static constexpr const char* kAllowed = "203.0.113.10";
  static constexpr const char* kDenied = "203.0.113.11";
  static constexpr const char* kPage = "served";

  MockSites();

  // Answers requests until it is cancelled.
  Task<> serve();
  bool was_denied_site_reached() const { return was_denied_site_reached_; }

 private:
  Task<> answer(Stream client);

  runtime::ScopedNetns network_;
  Listener listener_;
  bool was_denied_site_reached_ = false;
};

}  // namespace space::cli
