#include "runtime/qemu/monitor.hpp"

#include "base/socket.hpp"
#include "base/subprocess.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime {
namespace {

constexpr size_t kMaxMessageLength = 64 * kKiB;
// The state of a microvm's devices and firmware is well under 1 MiB.
constexpr size_t kMaxStateLength = 16 * kMiB;

std::string encode_command(const char* command, json::object arguments) {
  return to_text(json::object{{"execute", command}, {"arguments", std::move(arguments)}}) + '\n';
}

Task<> read_state(Stream pipe, ReadBuffer& state) {
  while (co_await state.fill(pipe)) {
    if (state.data().size() > kMaxStateLength) {
      throw Error(Code::internal, "the state of QEMU's devices is larger than ",
                  kMaxStateLength / kMiB, " MiB");
    }
  }
}

Task<> write_state(Stream pipe, std::string state) {
  try {
    co_await pipe.write(state);
  } catch (const Error& error) {
    // QEMU stops reading a state that it rejects, and the monitor then reports the failure.
    if (error.system_errno() != EPIPE) throw;
  }
}

}  // namespace

Task<Monitor> Monitor::open(pid_t engine) {
  Monitor monitor{co_await connect_in_jail(engine, kSocket)};
  co_await monitor.run("qmp_capabilities");
  co_return monitor;
}

Task<json::value> Monitor::run(const char* command, json::object arguments) {
  co_await stream_.write(encode_command(command, std::move(arguments)));
  co_return co_await read_reply(command);
}

Task<std::string> Monitor::save_devices() {
  Pipe pipe = make_pipe();
  ReadBuffer state;
  co_await both(migrate("migrate", std::move(pipe.write)),
                read_state(Stream{std::move(pipe.read)}, state));
  co_return std::string{state.data()};
}

Task<> Monitor::load_devices(std::string state) {
  Pipe pipe = make_pipe();
  co_await both(migrate("migrate-incoming", std::move(pipe.read)),
                write_state(Stream{std::move(pipe.write)}, std::move(state)));
}

// The state goes through a pipe, because QEMU 11 refuses the descriptor of a plain file, and QEMU
// 7.2 lacks the "file:" address that replaces it.
Task<> Monitor::migrate(const char* command, Fd pipe_end) {
  // "events" makes QEMU announce when the migration ends. "x-ignore-shared" leaves out the guest's
  // memory, which is a shared file that the caller copies itself.
  json::array capabilities;
  for (const char* name : {"events", "x-ignore-shared"})
    capabilities.push_back(json::object{{"capability", name}, {"state", true}});
  json::object arguments{{"capabilities", capabilities}};
  co_await run("migrate-set-capabilities", std::move(arguments));
  send_descriptor(stream_.fd(), encode_command("getfd", {{"fdname", "state"}}), pipe_end.get());
  pipe_end = {};  // The other end must notice when QEMU closes its copy.
  co_await read_reply("getfd");

  arguments = {{"uri", "fd:state"}};
  migration_status_.clear();
  co_await run(command, std::move(arguments));
  while (migration_status_ != "completed" && migration_status_ != "failed") co_await next_message();
  if (migration_status_ == "completed") co_return;
  const json::value report = co_await run("query-migrate");
  throw Error(Code::internal, "QEMU could not ", command, ": ", to_text(report).substr(0, 500));
}

Task<json::value> Monitor::read_reply(const char* command) {
  for (;;) {
    const json::object message = co_await next_message();
    if (const json::value* result = message.if_contains("return")) co_return *result;
    if (const json::value* error = message.if_contains("error"))
      throw Error(Code::internal, "QEMU refused ", command, ": ", to_text(*error).substr(0, 500));
  }
}

Task<json::object> Monitor::next_message() {
  size_t end = 0;
  while ((end = buffer_.data().find('\n')) == std::string_view::npos) {
    if (buffer_.data().size() > kMaxMessageLength || !co_await buffer_.fill(stream_))
      throw Error(Code::internal, "QEMU's monitor has stopped making sense");
  }
  const json::value message = parse_json(buffer_.data().substr(0, end), "QEMU's answer");
  buffer_.consume(end + 1);
  try {
    if (const auto* event = message.as_object().if_contains("event");
        event != nullptr && *event == "MIGRATION")
      migration_status_ = message.at("data").at("status").as_string();
    co_return message.as_object();
  } catch (const std::exception&) {
    throw Error(Code::internal, "QEMU's monitor has stopped making sense");
  }
}

}  // namespace space::runtime
