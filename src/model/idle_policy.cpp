#include "model/idle_policy.hpp"

#include <map>

#include "base/error.hpp"
#include "model/limits.hpp"

namespace space {

std::optional<IdleStage> IdlePolicy::as_timeout() const {
  if (stages.size() != 1 || stages[0].clock != IdleClock::access) return std::nullopt;
  if (stages[0].action != IdleAction::suspend && stages[0].action != IdleAction::remove)
    return std::nullopt;
  return stages[0];
}

void validate(const IdlePolicy& policy) {
  check_count("auto_lifecycle.stages", policy.stages.size(), 100, "entries");
  std::map<IdleClock, IdleStage> last;
  for (size_t index = 0; const IdleStage& stage : policy.stages) {
    const std::string field = cat("auto_lifecycle.stages[", index++, ']');
    const IdleStage before = std::exchange(last[stage.clock], stage);
    if (stage.at <= before.at)
      throw invalid_field(field, "must come later than the stage before it in its condition set");
    if (stage.action < before.action)
      throw invalid_field(field,
                          "must not be milder than the stage before it in its condition set");
  }
}

void ActivityTimes::merge(const ActivityTimes& uses) {
  note(Use::access, uses.access);
  note(Use::command, uses.command);
  guest = std::max(guest, uses.guest);
}

void ActivityTimes::note(Use use, Time time) {
  if (use != Use::inspection) access = std::max(access, time);
  if (use == Use::command) command = std::max(command, time);
}

}  // namespace space
