#include "control/sandboxes/command_record.hpp"

#include "model/lifecycle.hpp"

namespace space::control {
namespace {

constexpr size_t kMaxArgvBytes = 64 * kKiB;
constexpr int64_t kMaxHistoryBytes = 64 * kMiB;
// An entry counts as its size at the start, and this much for the output that it may get later.
constexpr int64_t kReservedBytes = 6 * kKiB;

std::string history_context(const OrgId& org) { return cat("commands of ", org); }

std::string seal_details(const SecretSealer& sealer, const OrgId& org,
                         const CommandDetails& details) {
  return sealer.seal_setting(history_context(org), to_text(to_json(details)));
}

CommandDetails details_at_start(const protocol::ProcessSpec& spec, ValueMasker& masker) {
  constexpr size_t kMaxNames = 100;
  CommandDetails details{.cwd = spec.cwd,
                         .user = spec.user,
                         .has_terminal = spec.terminal.has_value(),
                         .is_e2b = !spec.note.empty()};
  Environment env;
  for (const auto& [name, value] : spec.env) {
    env[name] = value;
    if (details.variables.size() < kMaxNames)
      details.variables.push_back(name.substr(0, ValueMask::kMaxBytes));
  }
  details.masks = masks_for(env);
  masker.add(details.masks);
  size_t room = kMaxArgvBytes;
  for (const std::string_view argument : spec.argv) {
    // Masking comes before the cut, which could otherwise leave the start of a value.
    const std::string masked = masker.mask(argument.substr(0, kMaxArgvBytes * 2));
    details.is_argv_cut = masked.size() >= room || argument.size() > kMaxArgvBytes * 2;
    details.argv.push_back(masked.substr(0, room));
    if (details.is_argv_cut) break;
    room -= masked.size() + 1;
  }
  return details;
}

void note_progress(CommandDetails& details, const protocol::ProcessInfo& seen,
                   const ValueMasker& masker) {
  constexpr size_t kMaxPathBytes = 4096;
  if (!seen.cwd.empty()) details.cwd = seen.cwd.substr(0, kMaxPathBytes);
  if (!seen.user.empty()) details.user = seen.user.substr(0, kMaxNameBytes);
  details.exit = seen.outcome;
  details.is_lost = false;
  if (seen.output_tail.empty()) return;
  std::string tail;
  add_to_tail(tail, seen.output_tail, CommandDetails::kTailBytes);
  const size_t start = seen.output_bytes > tail.size() ? ValueMask::kMaxBytes : 0;
  details.output.clear();
  add_to_tail(details.output, masker.mask(tail, start), CommandDetails::kTailBytes);
  details.output_bytes = seen.output_bytes;
}

}  // namespace

CommandRecord CommandRecord::open(const SecretSealer& sealer, const OrgId& org,
                                  store::StoredCommand stored) {
  const auto text = sealer.unseal_setting(history_context(org), std::exchange(stored.sealed, {}));
  if (!text)
    throw Error(Code::failed_precondition,
                "the history was encrypted with another key: "
                "restore credentials.key, or the file that --credentials-key-file names");
  return {std::move(stored), from_json<CommandDetails>(parse_json(*text, "the stored history"))};
}

std::optional<int64_t> CommandObservation::apply(store::Records& records,
                                                 const SecretSealer& sealer) const {
  const std::optional<Sandbox> owner = records.sandboxes.find(sandbox);
  if (!owner || owner->state == SandboxState::deleted) return std::nullopt;
  const OrgId& org = owner->org_id;
  ValueMasker masker;
  masker.add(masks_for(sealer.unseal_variables(org, owner->sealed_env)));
  const auto* const spec = std::get_if<protocol::ProcessSpec>(&what);
  std::optional<store::StoredCommand> known = records.commands.find(sandbox, process_id);
  if (!known) {
    if (spec == nullptr) return std::nullopt;
    store::StoredCommand added{
        .sandbox_id = sandbox,
        .id = process_id,
        .started_at = at,
        .sealed = seal_details(sealer, org, details_at_start(*spec, masker))};
    const int64_t bytes = std::ssize(added.sealed) + kReservedBytes;
    return records.commands.add(std::move(added), bytes, kMaxHistoryBytes);
  }

  auto [stored, details] = CommandRecord::open(sealer, org, std::move(*known));
  if (details.exit || (spec != nullptr && !details.start_error)) return std::nullopt;
  masker.add(details.masks);
  if (spec != nullptr) {  // Another try after a refusal.
    details = details_at_start(*spec, masker);
    stored.ended_at.reset();
  } else if (const auto* refused = std::get_if<Refused>(&what)) {
    details.start_error = masker.mask(refused->message.substr(0, CommandDetails::kOutputBytes));
    stored.ended_at = at;
  } else if (const auto* seen = std::get_if<protocol::ProcessInfo>(&what)) {
    note_progress(details, *seen, masker);
    // The guest's clock is its own, so its time is kept within what can be true.
    if (seen->outcome)
      stored.ended_at =
          std::max(stored.started_at, std::min(Time{Duration{seen->outcome->unix_time_us}}, at));
  } else if (!stored.ended_at) {
    details.is_lost = true;
    stored.ended_at = at;
  }
  if (details.exit) details.masks.clear();
  stored.sealed = seal_details(sealer, org, details);
  records.commands.save(stored);
  return std::nullopt;
}

}  // namespace space::control
