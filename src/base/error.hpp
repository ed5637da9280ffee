// One exception type for every failure. Ordinary outcomes (an exit code, a lookup that misses) are
// values. Errors are caught at the edges: a request, a reconciler step, a connection, main.
#pragma once

#include <cerrno>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace space {

// Chosen by what the caller should do next.
enum class Code : uint8_t {
  invalid_argument,
  wrong_shape,  // Well-formed, but a field is missing or has the wrong type.
  wrong_method,
  wrong_media_type,
  too_large,
  unauthorized,
  forbidden,
  not_found,
  conflict,
  idempotency_conflict,
  failed_precondition,
  rate_limited,
  no_capacity,
  not_ready,
  unavailable,
  bad_upstream,  // A service inside a sandbox did not answer properly.
  deadline,
  cancelled,
  internal,
  quota_exceeded,
};

class Error : public std::exception {
 public:
  using Details = std::vector<std::pair<std::string, std::string>>;

  template <class... Parts>
  explicit Error(Code code, const Parts&... message) : code_(code), message_(cat(message...)) {}

  // "`action`: `the system's text`".
  static Error from_errno(int number, std::string_view action);
  // Any exception as an Error. With no argument, the one being handled.
  static Error from(const std::exception_ptr& thrown = std::current_exception());

  // As `from`, for a handler that catches everything, but lets a cancellation pass through.
  static Error from_unless_cancelled();

  // Adds a fact that clients can read without parsing the message.
  Error with(std::string key, std::string value) &&;
  // Records the system's error number behind a message of our own.
  Error with_errno(int number) &&;

  Code code() const { return code_; }
  int system_errno() const { return errno_; }  // 0 if no system call failed.
  bool has_detail(std::string_view key) const { return detail(key).has_value(); }
  std::optional<std::string_view> detail(std::string_view key) const;
  // Whether the detail "reason", which tells apart errors that share a code, is this one.
  bool has_reason(std::string_view reason) const { return detail("reason") == reason; }
  const Details& details() const { return details_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  Code code_;
  int errno_ = 0;
  std::string message_;
  Details details_;
};

// Unwinds a task whose work is no longer wanted. It is not an Error, so a handler for errors never
// swallows it. `Error::from` turns it, and Asio's own cancellation, into Code::cancelled.
class Cancelled : public std::exception {
 public:
  explicit Cancelled(std::string why) : why_(std::move(why)) {}
  const char* what() const noexcept override { return why_.c_str(); }

 private:
  std::string why_;
};

// A bad value in one named field of a request.
template <class... Parts>
Error invalid_field(const std::string& field, const Parts&... problem) {
  return Error(Code::invalid_argument, field, ' ', problem...).with("field", field);
}

// Returns the result of a system call, or throws if it is negative.
template <class T, class... Parts>
T check(T result, const Parts&... action) {
  if (result >= 0) return result;
  const int number = errno;  // Building the message could overwrite it.
  throw Error::from_errno(number, cat(action...));
}

}  // namespace space
