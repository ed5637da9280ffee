#pragma once

#include "base/field.hpp"
#include "model/idle_policy.hpp"

namespace space::api::native {

IdlePolicy parse_auto_lifecycle(const Field& field);
// From a create's `auto_lifecycle`, or its `idle_timeout` and `idle_action`.
std::optional<IdlePolicy> parse_idle_policy(const Field& request);

// Such as "21600s".
json::value seconds_view(std::optional<Duration> duration);

}  // namespace space::api::native
