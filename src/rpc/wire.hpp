#pragma once

#include "base/files.hpp"
#include "base/socket.hpp"
#include "model/operation.hpp"

namespace space::rpc {

// A call is POST /NAME, with the request as its body. The response has status 200 and the reply, or
// kErrorStatus and a RemoteError. A call that opens a tunnel gets status 101 instead of 200.
constexpr int kErrorStatus = 422;
constexpr size_t kMaxMessageBytes = 256 * kMiB;
constexpr const char* kTermHeader = "x-space-term";
constexpr const char* kGreetingHeader = "x-space-greeting";

// A call may send nothing for an hour, so only TCP keepalive can show that the other host has gone.
inline void enable_tcp_keepalive(int socket) { set_tcp_keepalive(socket, 10s, 5s, 6); }

struct RemoteError {
  Failure failure;
  int system_errno = 0;
};
BOOST_DESCRIBE_STRUCT(RemoteError, (), (failure, system_errno))

}  // namespace space::rpc
