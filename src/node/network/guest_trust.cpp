#include "node/network/guest_trust.hpp"

#include "node/network/trust_files.hpp"

namespace space::node {

Task<std::string> GuestTrust::ask(const SandboxId& id, const protocol::SetTrust& request) {
  const auto guest = co_await table_.call(id);
  co_await guest->send(request);
  co_return (co_await guest->expect<protocol::Ok>()).remark;
}

Task<> GuestTrust::tell(SandboxId id, protocol::SetTrust request) {
  std::string wanted;
  try {
    wanted = co_await ask(id, request);
  } catch (const Error& error) {
    if (error.code() == Code::unavailable || error.code() == Code::deadline) throw;
  }
  if (wanted.empty()) co_return;
  if (const Semaphore::Permit turn = co_await making_.acquire(); files_.empty())
    files_ =
        co_await offload([&] { return make_trust_files(table_.network().trust_anchor, scratch_); });
  for (const auto& [name, bytes] : files_) {
    if (wanted.find(name) != std::string::npos) request.files.push_back({name, bytes});
  }
  co_await ask(id, request);
}

}  // namespace space::node
