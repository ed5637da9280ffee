#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/files.hpp"
#include "base/id.hpp"
#include "base/stream.hpp"

namespace space {

// Runs a test's coroutine on a fresh loop.
template <class Body>
void run(const Body& body) {
  run_loop([&](const Executor&) { return body(); });
}

// The error that `work` throws.
template <class Work>
Error error_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  ADD_FAILURE() << "nothing was thrown";
  return Error(Code::internal, "nothing was thrown");
}

// Checks a property on the same 200 cases in every run.
template <class Property>
void for_all(const Property& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 200;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

inline std::pair<Stream, Stream> socket_pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Stream{Fd{ends[0]}}, Stream{Fd{ends[1]}}};
}

class TempFolder {
 public:
  TempFolder() { make_folder(path_, 0700); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }
  fs::path operator/(std::string_view name) const { return path_ / name; }

 private:
  fs::path path_ = fs::temp_directory_path() / ("space-test-" + new_uuid());
};

}  // namespace space
