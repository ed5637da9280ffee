#include "gateway/masker.hpp"

#include <algorithm>

namespace space::gateway {

// Searches the text as it came, since one secret may overlap or contain another.
std::string Masker::feed(std::string_view piece, bool is_last) {
  held_ += piece;
  held_masked_ += piece;
  size_t ready = held_.size();
  for (const std::string& secret : secrets_) {
    for (size_t at = 0; (at = held_.find(secret, at)) != std::string::npos; ++at)
      held_masked_.replace(at, secret.size(), secret.size(), '*');
    for (size_t at = held_.size() - std::min(held_.size(), secret.size() - 1);
         !is_last && at < ready; ++at) {
      if (secret.starts_with(std::string_view{held_}.substr(at))) ready = at;
    }
  }
  std::string out = held_masked_.substr(0, ready);
  held_.erase(0, ready);
  held_masked_.erase(0, ready);
  return out;
}

}  // namespace space::gateway
