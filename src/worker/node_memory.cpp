#include "worker/node_memory.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"

namespace space::worker {

namespace {

// For the host, whatever else runs on it.
constexpr int64_t kLeastReserveMib = 256;

int64_t host_mib(std::string_view key) {
  return number_after(read_file("/proc/meminfo"), key).value_or(0) / kKiB;
}

}  // namespace

NodeMemory::NodeMemory(runtime::Cgroup sandboxes, int64_t given_mib)
    : sandboxes_(std::move(sandboxes)), total_mib_(given_mib) {
  const int64_t host = std::min(host_mib("MemTotal:"),
                                sandboxes_.inherited_memory_limit().value_or(INT64_MAX) / kMiB);
  if (given_mib > host)
    throw Error(Code::invalid_argument, "--node-memory-mib is ", given_mib,
                ", and this host has only ", host);
  if (given_mib == 0) total_mib_ = host - std::clamp<int64_t>(host / 20, kLeastReserveMib, 2048);
}

int64_t NodeMemory::free_mib() const {
  return std::min(host_mib("MemAvailable:") - kLeastReserveMib,
                  total_mib_ - sandboxes_.working_set_bytes() / kMiB);
}

void NodeMemory::enforce() const {
  // A limit below what adopted sandboxes use already would end some of them.
  const int64_t used = sandboxes_.working_set_bytes();
  if (used < total_mib_ * kMiB) return sandboxes_.limit_memory(total_mib_ * kMiB);
  log::warn("sandboxes use ", used / kMiB, " MiB, more than this node's ", total_mib_,
            ": no more will start until that changes");
}

}  // namespace space::worker
