#pragma once

#include "base/files.hpp"
#include "base/socket.hpp"
#include "model/operation.hpp"

namespace space::rpc {

// A call is POST /NAME with its request as the body. 200 carries the reply, and kErrorStatus a
// Thrown.
constexpr int kErrorStatus = 422;
constexpr size_t kMaxMessageBytes = 256 * kMiB;
constexpr const char* kTermHeader = "x-space-term";
constexpr const char* kGreetingHeader = "x-space-greeting";

// A call may be silent for an hour, so only the kernel's probes show that the other host has gone.
inline void enable_tcp_keepalive(int socket) { probe_when_silent(socket, 10s, 5s, 6); }

struct RemoteError {
  Failure failure;
  int system_errno = 0;
};
BOOST_DESCRIBE_STRUCT(RemoteError, (), (failure, system_errno))

}  // namespace space::rpc
