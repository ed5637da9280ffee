#include "control/bus.hpp"

namespace space::control {

void Bus::send(Topic topic, std::string_view payload) {
  if (broadcast_ != nullptr) broadcast_->send(cat(name_of(topic), ' ', payload));
  deliver(topic, payload);
}

Bus::Subscription Bus::listen(Topic topic, Listener listener) {
  const auto entry = listeners_.emplace(listeners_.end(), topic, std::move(listener));
  return Guard{[this, entry] { listeners_.erase(entry); }};
}

void Bus::deliver(Topic topic, std::string_view payload) {
  for (const auto& [wanted, listener] : listeners_) {
    if (wanted == topic) listener(payload);
  }
}

Task<> Bus::run() {
  return broadcast_ == nullptr ? sleep_forever() : race(receive(), announce_missed_periodically());
}

Task<> Bus::receive() {
  for (;;) {
    for (const std::string& line : co_await broadcast_->receive()) {
      const size_t space = line.find(' ');
      const auto topic = line.empty() ? Topic::missed : parse_enum<Topic>(line.substr(0, space));
      if (topic) deliver(*topic, std::string_view{line}.substr(space + 1));
    }
  }
}

// Another server may crash after a commit but before it announces the commit. So listeners are
// regularly told to read the store again.
Task<> Bus::announce_missed_periodically() {
  for (;;) {
    co_await sleep_for(10s);
    deliver(Topic::missed, {});
  }
}

}  // namespace space::control
