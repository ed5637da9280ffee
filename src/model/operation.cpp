#include "model/operation.hpp"

namespace space {

Error Failure::error() const {
  Error made{code, message};
  for (const auto& [key, value] : details) made = std::move(made).with(key, value);
  return made;
}

void validate(OperationKind kind, const Arguments& arguments) {
  if (const auto& name = arguments.checkpoint) {
    const bool is_new = kind == OperationKind::checkpoint_sandbox;
    const std::string field = is_new ? "name" : "snapshot_name";
    check_text(field, *name, 128);
    if (name->empty() || has_control_characters(*name))
      throw invalid_field(field, "must not be empty or hold a control character");
    if (is_new && SnapshotId::is_valid(*name))
      throw invalid_field(field, "must not look like an id");
  }
  check_range("count", arguments.count, 1, 100);
  if (arguments.metadata) validate(*arguments.metadata);
  if (arguments.resources.disk_mib) throw invalid_field("resources.disk_mib", "cannot be changed");
  validate(arguments.resources);
  if (arguments.idle_policy) validate(*arguments.idle_policy);
  if (const auto& periodic = arguments.periodic) {
    if (periodic->interval < 1s) throw invalid_field("interval", "must be at least 1s");
    check_range("keep", periodic->keep, 1, 100);
  }
}

}  // namespace space
