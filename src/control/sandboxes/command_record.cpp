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

void note_arguments(CommandDetails& details, const std::vector<std::string>& argv,
                    const ValueMasker& masker) {
  size_t room = kMaxArgvBytes;
  for (const std::string_view argument : argv) {
    // The masker sees a little past the cut, which could otherwise leave the start of a value.
    const std::string masked =
        masker.mask(argument.substr(0, room + ValueMask::kMaxBytes), 0, room);
    details.is_argv_masked |= masked != argument.substr(0, room);
    details.argv.push_back(masked);
    details.is_argv_cut = argument.size() >= room;
    if (details.is_argv_cut) break;
    room -= argument.size() + 1;
  }
}

CommandDetails details_at_start(const protocol::ProcessSpec& spec, ValueMasker& masker) {
  constexpr size_t kMaxNames = 100;
  CommandDetails details{.has_terminal = spec.terminal.has_value(), .is_e2b = !spec.note.empty()};
  Environment env;
  for (const auto& [name, value] : spec.env) {
    env[name] = value;
    if (details.variables.size() < kMaxNames)
      details.variables.push_back(name.substr(0, ValueMask::kMaxBytes));
  }
  details.masks = masks_for(env);
  masker.add(details.masks);
  details.cwd = masker.mask(spec.cwd);
  details.user = masker.mask(spec.user);
  note_arguments(details, spec.argv, masker);
  return details;
}

// An observation may lack any of these parts, and a later one may then supply it.
void note_progress(CommandDetails& details, const protocol::ProcessInfo& seen,
                   const ValueMasker& masker) {
  constexpr size_t kMaxPathBytes = 4096;
  if (!seen.user.empty() && !std::exchange(details.is_place_known, true)) {
    details.cwd = masker.mask(seen.cwd.substr(0, kMaxPathBytes));
    details.user = masker.mask(seen.user.substr(0, kMaxNameBytes));
  }
  if (!details.exit && seen.outcome) {
    details.exit = seen.outcome;
    // A guest may send any number, and only the known ones can be stored.
    if (seen.outcome->cause >= protocol::Cause::sandbox_stopped)
      details.exit->cause = protocol::Cause::exit;
  }
  details.is_lost = false;
  if (seen.output_tail.empty() || seen.output_bytes <= details.output_bytes) return;
  std::string tail;
  add_to_tail(tail, seen.output_tail, CommandDetails::kTailBytes);
  const size_t start = seen.output_bytes > tail.size() ? ValueMask::kMaxBytes : 0;
  details.output.clear();
  add_to_tail(details.output, masker.mask(tail, start), CommandDetails::kTailBytes);
  details.output_bytes = seen.output_bytes;
}

int64_t add_entry(store::Records& records, store::StoredCommand entry) {
  const int64_t bytes = std::ssize(entry.sealed) + kReservedBytes;
  return records.commands.add(std::move(entry), bytes, kMaxHistoryBytes);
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
    return add_entry(records, std::move(added));
  }

  auto [stored, details] = CommandRecord::open(sealer, org, std::move(*known));
  if (spec != nullptr && !details.start_error) return std::nullopt;
  masker.add(details.masks);
  if (spec != nullptr) {  // Another try after a refusal.
    details = details_at_start(*spec, masker);
    stored.ended_at.reset();
  } else if (const auto* refused = std::get_if<Refused>(&what)) {
    if (details.is_place_known) return std::nullopt;  // An earlier try did start it.
    details.start_error = masker.mask(refused->message.substr(0, CommandDetails::kOutputBytes));
    stored.ended_at = at;
  } else if (const auto* seen = std::get_if<protocol::ProcessInfo>(&what)) {
    // The guest's clock is its own, so its time is kept within what can be true.
    if (seen->outcome && !details.exit)
      stored.ended_at =
          std::max(stored.started_at, std::min(Time{Duration{seen->outcome->unix_time_us}}, at));
    note_progress(details, *seen, masker);
  } else if (!stored.ended_at) {
    details.is_lost = true;
    stored.ended_at = at;
  }
  stored.sealed = seal_details(sealer, org, details);
  records.commands.save(stored);
  return std::nullopt;
}

void resume_history(store::Records& records, const SecretSealer& sealer, const Snapshot& snapshot,
                    const Sandbox& sandbox) {
  const bool is_own = snapshot.sandbox_id == sandbox.id;
  // A lost key must not keep a sandbox from starting.
  const auto is_readable = [&](const store::StoredCommand& entry) {
    return sealer.unseal_setting(history_context(sandbox.org_id), entry.sealed).has_value();
  };
  for (const store::StoredCommand& entry : records.commands.list_running(sandbox.id)) {
    if (entry.started_at > snapshot.created_at && is_readable(entry))
      CommandObservation{sandbox.id, entry.id, CommandObservation::Lost{}}.apply(records, sealer);
  }
  for (store::StoredCommand& entry :
       records.commands.list_running_at(snapshot.sandbox_id, snapshot.created_at)) {
    if (!is_readable(entry)) continue;
    auto [stored, details] = CommandRecord::open(sealer, sandbox.org_id, std::move(entry));
    if (details.start_error) continue;
    details.exit.reset();
    details.is_lost = false;
    details.output.clear();
    details.output_bytes = 0;
    stored.sandbox_id = sandbox.id;
    stored.sealed = seal_details(sealer, sandbox.org_id, details);
    // A run that has ended keeps its entry, and the run from the snapshot gets another.
    if (std::exchange(stored.ended_at, std::nullopt) || !is_own) {
      add_entry(records, std::move(stored));
    } else {
      records.commands.save(stored);
    }
  }
}

}  // namespace space::control
