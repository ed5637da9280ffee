#pragma once

#include <map>

#include "base/error.hpp"
#include "base/time.hpp"

namespace space::control {

// Allows each email a few wrong passwords, and then one in each interval. It remembers only
// those that have failed lately, so the speed of the password hash bounds its size.
class LoginThrottle {
 public:
  static constexpr int kAllowed = 10;
  static constexpr Duration kInterval = 30s;

  // Throws Code::rate_limited.
  void admit(const std::string& email, Time time) const {
    const auto found = clear_at_.find(email);
    if (found == clear_at_.end()) return;
    const Duration wait = found->second - time - (kAllowed - 1) * kInterval;
    if (wait > 0s)
      throw Error(Code::rate_limited, "too many wrong passwords: try again in ", wait / 1s + 1,
                  " s");
  }

  void note_failure(const std::string& email, Time time) {
    std::erase_if(clear_at_, [&](const auto& entry) { return entry.second <= time; });
    clear_at_.try_emplace(email, time).first->second += kInterval;
  }

  void reset(const std::string& email) { clear_at_.erase(email); }

 private:
  std::map<std::string, Time> clear_at_;
};

}  // namespace space::control
