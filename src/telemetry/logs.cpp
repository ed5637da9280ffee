#include "telemetry/logs.hpp"

#include "base/log.hpp"
#include "model/ids.hpp"

namespace space::telemetry {
namespace {

std::string json_line(std::string_view level, std::string_view message, json::object fields) {
  json::object line{{"time", format_time(now())}, {"level", level}, {"message", message}};
  if (const auto sandbox = sandbox_named_in(message)) line["sandbox_id"] = *sandbox;
  for (auto& field : fields) {
    if (!field.value().is_null()) line[field.key()] = std::move(field.value());
  }
  return to_text(line);
}

std::string json_format(std::string_view level, std::string_view message) {
  return json_line(level, message, {});
}

}  // namespace

void use_json_logs() { log::format() = json_format; }
bool logs_are_json() { return log::format() == json_format; }

void log_fields(std::string_view message, json::object fields) {
  if (logs_are_json()) log::write_line(json_line("info", message, std::move(fields)));
}

std::optional<std::string> sandbox_named_in(std::string_view text) {
  constexpr size_t kUuidLength = 36;
  const std::string_view rest = text.substr(std::min(text.find(SandboxTag::kPrefix), text.size()));
  const std::string_view id = rest.substr(0, SandboxTag::kPrefix.size() + kUuidLength);
  return SandboxId::is_valid(id) ? std::optional{to_lower(id)} : std::nullopt;
}

}  // namespace space::telemetry
