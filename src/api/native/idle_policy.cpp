#include "api/native/idle_policy.hpp"

namespace space::api::native {
namespace {

struct ConditionSet {
  const char* name;
  IdleClock clock;
  const char* kind;
  const char* source;
};

constexpr std::array kConditionSets{
    ConditionSet{"access_idle", IdleClock::access, "inactivity", "access"},
    ConditionSet{"command_idle", IdleClock::command, "inactivity", "command"},
    ConditionSet{"guest_activity", IdleClock::guest, "guest_activity", nullptr}};

void require_word(const Field& field, const char* word) {
  if (word != nullptr && field.as<std::string>() != word) throw field.wrong_shape(quote(word));
}

IdleAction parse_action(const Field& field) {
  const auto name = field.as<std::string>();
  if (name == "delete") return IdleAction::remove;
  const auto action = parse_enum<IdleAction>(name);
  if (!action || action == IdleAction::remove)
    throw field.wrong_shape("none, pause, suspend, stop or delete");
  return *action;
}

IdleStage parse_stage(const Field& stage, const Field& sets) {
  const Field field = stage["condition_set"];
  const auto name = field.as<std::string>();
  for (const ConditionSet& set : kConditionSets) {
    if (name == set.name && sets[name])
      return {set.clock, stage["at"].as<Duration>(), parse_action(stage["action"])};
  }
  throw invalid_field(field.path(), quote(name), " is not declared in condition_sets");
}

}  // namespace

IdlePolicy parse_auto_lifecycle(const Field& field) {
  constexpr Duration kNoLimit = 100 * 365 * 24h;
  // Refuse unknown keys, because a misspelt key would silently disable the whole policy.
  field.reject_unknown_keys({"wake", "condition_sets", "stages"});
  IdlePolicy policy;
  for (const std::string& trigger : field["wake"]["on"].value_or(std::vector<std::string>{})) {
    if (trigger != "access" && trigger != "command")
      throw field["wake"]["on"].wrong_shape("a list of access and command");
    (trigger == "access" ? policy.wakes_on_access : policy.wakes_on_command) = true;
  }
  const Field sets = field["condition_sets"];
  if (sets) sets.reject_unknown_keys({"access_idle", "command_idle", "guest_activity"});
  for (const ConditionSet& set : kConditionSets) {
    const Field declared = sets[set.name];
    if (!declared) continue;
    require_word(declared["kind"], set.kind);
    require_word(declared["activity_source"], set.source);
    if (set.clock == IdleClock::guest)
      policy.guest_extension = declared["max_guest_idle_extension"].value_or(kNoLimit);
  }
  if (!field["stages"]) return policy;
  for (const Field& stage : field["stages"].items())
    policy.stages.push_back(parse_stage(stage, sets));
  return policy;
}

std::optional<IdlePolicy> parse_idle_policy(const Field& request) {
  const Field timeout = request["idle_timeout"];
  const Field action = request["idle_action"];
  if (request["auto_lifecycle"]) {
    if (timeout || action)
      throw invalid_field("auto_lifecycle", "cannot go with idle_timeout or idle_action");
    return parse_auto_lifecycle(request["auto_lifecycle"]);
  }
  if (action && !timeout) throw invalid_field("idle_action", "needs an idle_timeout");
  if (!timeout) return std::nullopt;
  const auto duration = timeout.as<Duration>();
  if (duration % 1s != 0s) throw invalid_field("idle_timeout", "must be a whole number of seconds");
  const auto name = action.value_or(std::string{"suspend"});
  if (name != "suspend" && name != "delete") throw action.wrong_shape("suspend or delete");
  return IdlePolicy::of_timeout(duration,
                                name == "delete" ? IdleAction::remove : IdleAction::suspend);
}

json::value seconds_view(std::optional<Duration> duration) {
  return duration ? json::value(cat((*duration + 999'999us) / 1s, 's')) : json::value();
}

}  // namespace space::api::native
