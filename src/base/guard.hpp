#pragma once

#include <functional>
#include <memory>
#include <utility>

namespace space {

// Holds something, such as a permit or a subscription, and calls a function to release it when the
// guard is destroyed or reset. A guard that is empty, or has been moved from, releases nothing.
class Guard {
 public:
  Guard() = default;
  explicit Guard(std::function<void()> release) : release_(std::move(release)) {}
  Guard(Guard&& other) noexcept : release_(std::exchange(other.release_, {})) {}
  Guard& operator=(Guard&& other) noexcept {
    const Guard replaced{std::exchange(release_, std::exchange(other.release_, {}))};
    return *this;
  }
  ~Guard() { reset(); }

  explicit operator bool() const { return static_cast<bool>(release_); }

  void reset() {
    if (const auto release = std::exchange(release_, {})) release();
  }

 private:
  std::function<void()> release_;
};

// A guard that can be copied. The last copy to be destroyed releases what it holds.
using SharedGuard = std::shared_ptr<Guard>;

inline SharedGuard make_shared_guard(std::function<void()> release) {
  return std::make_shared<Guard>(std::move(release));
}

}  // namespace space
