#include "model/webhook.hpp"

namespace space {

void Delivery::note(DeliveryAttempt attempt, Time time) {
  // The first pauses are for a receiver that is restarting. The rest last through a weekend.
  constexpr std::array<Duration, 12> kPauses{1s, 5s, 30s, 2min, 10min, 30min,
                                             2h, 5h, 10h, 14h,  20h,   24h};
  next_attempt_at.reset();
  if (attempt.has_succeeded()) {
    state = DeliveryState::succeeded;
  } else if (attempts >= std::ssize(kPauses)) {
    state = DeliveryState::failed;
  } else {
    next_attempt_at = time + kPauses.at(attempts);
  }
  ++attempts;
  last_attempt = std::move(attempt);
}

}  // namespace space
