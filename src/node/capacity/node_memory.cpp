#include "node/capacity/node_memory.hpp"

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"

namespace space::node {

namespace {

constexpr int64_t kMinHostMib = 128;

int64_t host_mib(std::string_view key) {
  return number_after(read_file("/proc/meminfo"), key).value_or(0) / kKiB;
}

}  // namespace

int64_t safety_margin_bytes() {
  static const int64_t cpus = std::thread::hardware_concurrency();
  return std::clamp<int64_t>(128 * cpus, 256, 2048) * kMiB;
}

NodeMemory::NodeMemory(runtime::Cgroup sandboxes, int64_t given_mib)
    : sandboxes_(std::move(sandboxes)),
      host_mib_(std::min(host_mib("MemTotal:"),
                         sandboxes_.inherited_memory_limit().value_or(INT64_MAX) / kMiB)),
      total_mib_(given_mib) {
  if (given_mib > host_mib_)
    throw Error(Code::invalid_argument, "--node-memory-mib is ", given_mib,
                ", and this host has only ", host_mib_);
  if (given_mib == 0) total_mib_ = host_mib_ - std::clamp<int64_t>(host_mib_ / 20, 256, 2048);
  total_mib_ = std::min(total_mib_, host_mib_ - kMinHostMib - margin_bytes() / kMiB);
}

int64_t NodeMemory::margin_bytes() const {
  return std::min(safety_margin_bytes(), std::max<int64_t>(host_mib_ / 16, 128) * kMiB);
}

int64_t NodeMemory::free_mib() const {
  return std::min(host_mib("MemAvailable:") - margin_bytes() / kMiB,
                  total_mib_ - sandboxes_.working_set_bytes() / kMiB);
}

void NodeMemory::enforce() const {
  // The limit is up to two margins above the total: one for what sandboxes allocate before they are
  // frozen, and one for the memory that saving a sandbox needs.
  const int64_t limit =
      std::min(total_mib_ * kMiB + 2 * margin_bytes(), (host_mib_ - kMinHostMib) * kMiB);
  // A limit below what the adopted sandboxes already use would make the kernel kill some of them.
  const int64_t used = sandboxes_.working_set_bytes();
  if (used < limit) return sandboxes_.limit_memory(limit);
  log::warn("sandboxes use ", used / kMiB, " MiB, more than this node's ", total_mib_,
            ": some will be suspended");
}

}  // namespace space::node
