// The exception type for every failure. Ordinary outcomes, such as an exit code or a lookup that
// finds nothing, are returned as values. Errors are caught at the outermost level: a request, a
// reconciler step, a connection or main.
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

// The kind of an error. Choose the code by what the caller should do next.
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

  // Returns an error with the message "`action`: `strerror(number)`". Its code is Code::unavailable
  // if the errno means that a network peer has gone or cannot be reached, and Code::internal
  // otherwise.
  static Error from_errno(int number, std::string_view action);
  // Converts any exception to an Error. The default is the exception that is being handled.
  static Error from(const std::exception_ptr& thrown = std::current_exception());

  // Like `from`, but rethrows a cancellation. Use it in a `catch (...)` block.
  static Error from_unless_cancelled();

  // Adds a key-value detail that clients can read without parsing the message.
  Error with(std::string key, std::string value) &&;
  // Attaches an errno value without changing the message.
  Error with_errno(int number) &&;

  Code code() const { return code_; }
  int system_errno() const { return errno_; }  // 0 if no system call failed.
  bool has_detail(std::string_view key) const { return detail(key).has_value(); }
  std::optional<std::string_view> detail(std::string_view key) const;
  // Returns whether the detail "reason" has this value. Reasons distinguish errors that share a
  // code.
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

// Returns the error for a bad value in the named field of a request.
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
