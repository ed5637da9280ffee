#include "model/session.hpp"

namespace space {

void validate(const TerminalSize& size) {
  check_range("cols", size.cols, 1, 65535);
  check_range("rows", size.rows, 1, 65535);
}

void validate(const CommandSpec& spec) {
  if (spec.argv.empty()) throw invalid_field("command", "must name a program");
  check_arguments(spec.argv);

  if (spec.cwd == "") throw invalid_field("cwd", "must not be empty");
  check_guest_path("cwd", spec.cwd.value_or(""));
  check_text("user", spec.user.value_or(""), 64);
  check_guest_path("output_file", spec.output_file.value_or(""));
  if (spec.terminal) validate(*spec.terminal);
  check_environment(spec.env);
}

void validate(const SessionSpec& spec) {
  if (spec.command) validate(*spec.command);
  if (spec.port) check_range("port", *spec.port, 1, 65535);
  if (spec.path == "") throw invalid_field("path", "must not be empty");
  check_guest_path("path", spec.path.value_or(""));
}

SessionId new_session_id(SessionKind kind) {
  constexpr std::array kPrefixes{"proc_", "term_", "watch_", "port_", "proto_"};
  return SessionId::generate(kPrefixes.at(static_cast<size_t>(kind)));
}

}  // namespace space
