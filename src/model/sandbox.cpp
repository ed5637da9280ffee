#include "model/sandbox.hpp"

#include "model/template_ref.hpp"

namespace space {
void validate(const Metadata& metadata) {
  check_count("metadata", metadata.size(), 64, "entries");
  size_t bytes = 0;
  for (const auto& [key, value] : metadata) {
    check_text("metadata", key, 128, cat("key ", quote(key), ' '));
    bytes += key.size();
    if (const json::string* text = value.if_string()) {
      check_text("metadata", *text, 1024, cat("value of ", quote(key), ' '));
      bytes += text->size();
    }
  }
  check_count("metadata", bytes, 16384, "bytes");
}

Size Resources::size() const {
  // A file system with a journal does not fit on a smaller disk.
  constexpr int64_t kMinDiskMib = 16;
  const Size defaults;
  return {vcpu.value_or(defaults.vcpu), memory_mib.value_or(defaults.memory_mib),
          std::max(disk_mib.value_or(defaults.disk_mib), kMinDiskMib)};
}

Resources Resources::or_else(const Resources& fallback) const {
  return {vcpu ? vcpu : fallback.vcpu, memory_mib ? memory_mib : fallback.memory_mib,
          disk_mib ? disk_mib : fallback.disk_mib};
}

void validate(const Resources& resources) {
  // The real maximum is the nodes' (see `require_fit`). This one keeps sums from overflowing.
  constexpr int64_t kBeyondAnyNode = int64_t{1} << 40;
  const auto check = [&](const char* field, std::optional<int64_t> amount, int64_t min) {
    if (amount && *amount < min) throw invalid_field(field, "must be at least ", min);
    if (amount > kBeyondAnyNode) throw invalid_field(field, "is more than any node has");
  };
  check("resources.vcpu", resources.vcpu, 1);
  check("resources.memory_mib", resources.memory_mib, 512);
  check("resources.disk_mib", resources.disk_mib, 1);
}

void validate(const SandboxSpec& spec) {
  if (!spec.snapshot_id) {
    TemplateRef::parse(spec.template_ref);
  } else if (!spec.template_ref.empty() || to_json(spec.resources) != json::object{}) {
    throw invalid_field("snapshot_id", "brings its own template and resources: leave those out");
  }
  check_text("name", spec.name.value_or(""), kMaxNameBytes);
  check_environment(spec.env);
  validate(spec.metadata);
  validate(spec.resources);
  validate(spec.mounts());
  if (spec.snapshot_id && spec.volume_mounts)
    throw invalid_field("volume_mounts", "cannot go with snapshot_id");
  if (spec.snapshot_id && spec.containers)
    throw invalid_field("containers", "cannot go with snapshot_id, which decides that");
  if (spec.idle_policy) validate(*spec.idle_policy);
}

std::string compact_id(char letter, std::string_view uuid) {
  std::string text = cat(letter, uuid);
  std::erase(text, '-');
  return text;
}

std::optional<std::string> uuid_of_compact(char letter, std::string_view text) {
  if (text.size() != 33 || text[0] != letter || !is_lower_hex(text.substr(1))) return std::nullopt;
  return cat(text.substr(1, 8), '-', text.substr(9, 4), '-', text.substr(13, 4), '-',
             text.substr(17, 4), '-', text.substr(21));
}

Environment Sandbox::environment(Environment env) const {
  if (spec.e2b)
    env.insert({{"E2B_SANDBOX", "true"},
                {"E2B_SANDBOX_ID", compact_id('i', id.uuid())},
                {"E2B_TEMPLATE_ID", spec.e2b->template_id}});
  return env;
}

std::string metadata_text(const json::value& value) {
  return value.is_string() ? std::string{value.get_string()} : to_text(value);
}

std::string name_for_fork(const std::optional<std::string>& parent_name, const SandboxId& fork) {
  constexpr std::string_view kMark = "fork-";
  constexpr size_t kDigits = 8;
  constexpr size_t kEndingBytes = 1 + kMark.size() + kDigits;
  // An id begins with its time, so forks differ most at its end.
  std::string ending = cat(kMark, fork.str().substr(fork.str().size() - kDigits));
  if (!parent_name || parent_name->starts_with(kMark)) return ending;
  std::string stem = *parent_name;
  if (stem.size() > kEndingBytes && stem.substr(stem.size() - kEndingBytes + 1).starts_with(kMark))
    stem.resize(stem.size() - kEndingBytes);
  // Cutting may split a character, whose replacement is longer.
  return cat(repair_utf8(stem.substr(0, kMaxNameBytes - 2 * kEndingBytes)), '-', ending);
}

namespace {

bool mentions(const Sandbox& sandbox, std::string_view wanted) {
  const SandboxSpec& spec = sandbox.spec;
  std::string text = cat(sandbox.id, '\n', spec.name.value_or(""), '\n', spec.template_ref);
  for (const auto& [key, value] : spec.metadata) text += cat('\n', key, '=', metadata_text(value));
  return to_lower(text).find(to_lower(wanted)) != std::string::npos;
}

}  // namespace

bool SandboxFilter::matches(const Sandbox& sandbox) const {
  const auto has_entry = [&held = sandbox.spec.metadata](const auto& wanted) {
    const auto found = held.find(wanted.first);
    return found != held.end() && metadata_text(found->second) == wanted.second;
  };
  return (!state || state == public_name(sandbox.state)) && (!name || name == sandbox.spec.name) &&
         std::ranges::all_of(metadata, has_entry) && (search.empty() || mentions(sandbox, search));
}

Error not_running_error(const Sandbox& sandbox) {
  using enum SandboxState;
  const SandboxState state = sandbox.state;
  const bool is_over = state == deleting || state == deleted || state == failed;
  const char* verb = state == stopping || state == stopped ? "start" : "wake";
  Error error = Error(Code::conflict, "sandbox ", sandbox.id, " is ", public_name(state),
                      sandbox.failure ? ": " + *sandbox.failure : "",
                      is_over ? "" : cat(": ", verb, " it first"))
                    .with("reason", "sandbox_not_running")
                    .with("state", public_name(state));
  if (is_over) return error;
  return std::move(error).with("wake", cat("POST /v1/sandboxes/", sandbox.id, ':', verb));
}

}  // namespace space
