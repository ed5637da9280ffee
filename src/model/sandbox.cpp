#include "model/sandbox.hpp"

#include "model/template_ref.hpp"

namespace space {
namespace {

void check_metadata(const Metadata& metadata) {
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

}  // namespace

Size Resources::size() const {
  // A file system with a journal does not fit in less.
  constexpr int64_t kSmallestDiskMib = 16;
  const Size defaults;
  return {vcpu.value_or(defaults.vcpu), memory_mib.value_or(defaults.memory_mib),
          std::max(disk_mib.value_or(defaults.disk_mib), kSmallestDiskMib)};
}

void validate(const SandboxSpec& spec) {
  TemplateRef::parse(spec.template_ref);
  check_text("name", spec.name.value_or(""), 256);
  check_environment(spec.env);
  check_metadata(spec.metadata);
  const auto& [vcpu, memory_mib, disk_mib] = spec.resources;
  if (vcpu) check_range("resources.vcpu", *vcpu, 1, 32);
  if (memory_mib) check_range("resources.memory_mib", *memory_mib, 512, 8192);
  if (disk_mib) check_range("resources.disk_mib", *disk_mib, 1, 131072);
}

bool is_on_its_way(SandboxState state) {
  return state == SandboxState::creating || state == SandboxState::starting;
}

Error not_running(const Sandbox& sandbox) {
  return Error(Code::conflict, "sandbox ", sandbox.id, " is ", name_of(sandbox.state),
               sandbox.failure ? ": " + *sandbox.failure : "")
      .with("reason", "sandbox_not_running")
      .with("state", name_of(sandbox.state));
}

}  // namespace space
