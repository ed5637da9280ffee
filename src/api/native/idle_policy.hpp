#pragma once

#include "base/field.hpp"
#include "model/idle_policy.hpp"

namespace space::api::native {

IdlePolicy parse_auto_lifecycle(const Field& field);
// Parses the idle policy of a create request, from either `auto_lifecycle` or the pair
// `idle_timeout` and `idle_action`. Returns nullopt if the request has neither.
std::optional<IdlePolicy> parse_idle_policy(const Field& request);

// Formats a duration in whole seconds, rounded up, such as "21600s". Returns null for nullopt.
json::value seconds_view(std::optional<Duration> duration);

}  // namespace space::api::native
