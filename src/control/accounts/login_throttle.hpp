#pragma once

#include <map>

#include "base/error.hpp"
#include "base/time.hpp"

namespace space::control {

// Rate-limits password guesses. Each email address may have `kAllowed` wrong passwords in a burst,
// and then one more in each `kInterval`. Only addresses that have failed recently are remembered,
// so the speed of the password hash bounds the memory used.
class LoginThrottle {
 public:
  static constexpr int kAllowed = 10;
  static constexpr Duration kInterval = 30s;

  // Throws Code::rate_limited if this address may not try a password at `time`.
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
  // For each address, when its failures will all have expired. Each failure adds `kInterval`.
  std::map<std::string, Time> clear_at_;
};

}  // namespace space::control
