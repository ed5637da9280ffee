#include "gateway/relay/link.hpp"

namespace space::gateway {
namespace {

// Between responses, any data or EOF means that the server is closing the connection.
bool is_idle_and_open(Stream& upstream) {
  try {
    char byte = 0;
    return !upstream.try_read({&byte, 1});
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void IdleLinks::put(std::unique_ptr<Link> link) {
  link->idle_since = now();
  links_.push_back(std::move(link));
  if (links_.size() > limit_) links_.pop_front();
  added_.notify_all();
}

std::unique_ptr<Link> IdleLinks::take(const std::string& destination) {
  for (auto at = links_.end(); at != links_.begin();) {
    if ((*--at)->destination != destination) continue;
    std::unique_ptr<Link> link = std::move(*at);
    at = links_.erase(at);
    if (is_idle_and_open(link->stream)) return link;
  }
  return nullptr;
}

void IdleLinks::move_to(IdleLinks& other) {
  for (std::unique_ptr<Link>& link : std::exchange(links_, {})) other.put(std::move(link));
}

Task<> IdleLinks::expire(Duration limit) {
  for (;;) {
    while (links_.empty()) co_await added_.wait();
    co_await sleep_for(links_.front()->idle_since.value() + limit - now());
    std::erase_if(links_,
                  [&](const auto& link) { return now() - link->idle_since.value() >= limit; });
  }
}

}  // namespace space::gateway
