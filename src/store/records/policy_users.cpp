#include "store/records/policy_users.hpp"

#include "store/records/operations.hpp"
#include "store/records/sandboxes.hpp"
#include "store/records/templates.hpp"
#include "store/rows.hpp"

namespace space::store {

std::optional<std::string> find_policy_user(
    Connection& db, const OrgId& org, const std::string& text,
    const std::function<bool(const NetworkPolicy&)>& matches) {
  // LIKE only finds candidates, because the text may also appear elsewhere, such as in metadata.
  const std::string mention = cat('%', text, '%');
  const auto is_user = [&](const std::optional<json::value>& policy) {
    return policy && matches(NetworkPolicy::of(*policy));
  };
  for (const SandboxId& id : column<SandboxId>(
           db, "SELECT id FROM sandboxes WHERE org_id = ?1 AND state <> 'deleted' AND spec LIKE ?2",
           org, mention)) {
    if (is_user(SandboxRecords{db}.find(id).value().spec.network_policy))
      return cat("sandbox ", id);
  }
  for (const Operation& operation : OperationRecords{db}.open_mentioning(org, mention)) {
    if (is_user(operation.arguments.network_policy)) return cat("sandbox ", operation.sandbox_id);
  }
  for (const std::string& name : column<std::string>(
           db, "SELECT name FROM templates WHERE org_id = ?1 AND defaults LIKE ?2", org, mention)) {
    if (is_user(TemplateRecords{db}.find(org, name).value().defaults.network_policy))
      return "template " + quote(name);
  }
  return std::nullopt;
}

}  // namespace space::store
