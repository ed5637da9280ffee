#include "node/network/netns_pool.hpp"

#include "base/log.hpp"
#include "runtime/host/egress_listeners.hpp"

namespace space::node {

using runtime::SandboxNetns;

namespace {

SandboxNetns make_netns(runtime::NetDevice kind) {
  SandboxNetns link = SandboxNetns::create(kind);
  try {
    runtime::refuse_pings(link);
  } catch (const Error& error) {
    // Harmless: the guest's pings then time out instead of failing at once.
    log::warn(error.what());
  }
  return link;
}

}  // namespace

Task<SandboxNetns> NetnsPool::take(runtime::NetDevice kind) {
  if (std::exchange(kind_, kind) != kind) spares_.clear();
  last_taken_ = now();
  taken_.notify_all();
  if (spares_.empty()) co_return co_await offload([kind] { return make_netns(kind); });
  SandboxNetns link = std::move(spares_.back());
  spares_.pop_back();
  co_return link;
}

Task<> NetnsPool::run() {
  constexpr size_t kPoolSize = 4;
  constexpr Duration kQuiet = 500ms;
  for (;;) {
    co_await taken_.until([this] { return last_taken_ != Time{} && spares_.size() < kPoolSize; });
    co_await sleep_for(std::min(last_taken_ + kQuiet - now(), kQuiet));
    if (now() - last_taken_ < kQuiet) continue;
    const runtime::NetDevice kind = kind_;
    try {
      SandboxNetns link = co_await offload([kind] { return make_netns(kind); });
      if (kind == kind_) spares_.push_back(std::move(link));
    } catch (const Error&) {
      last_taken_ = {};  // Stop refilling. The next launch will get the same error, and report it.
    }
  }
}

}  // namespace space::node
