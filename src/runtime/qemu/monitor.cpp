#include "runtime/qemu/monitor.hpp"

#include "base/socket.hpp"
#include "runtime/runtime.hpp"

namespace space::runtime {
namespace {

constexpr size_t kMaxMessageLength = 64 * kKiB;

std::string encode_command(const char* command, json::object arguments) {
  return to_text(json::object{{"execute", command}, {"arguments", std::move(arguments)}}) + '\n';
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

Task<> Monitor::migrate(const char* command, const Fd& file) {
  // "events" makes QEMU announce when the migration ends. "x-ignore-shared" leaves out the guest's
  // memory, which is a shared file that the caller copies itself.
  json::array capabilities;
  for (const char* name : {"events", "x-ignore-shared"})
    capabilities.push_back(json::object{{"capability", name}, {"state", true}});
  json::object arguments{{"capabilities", capabilities}};
  co_await run("migrate-set-capabilities", std::move(arguments));
  // QEMU cannot open files outside its jail, so pass it the descriptor over the socket.
  send_descriptor(stream_.fd(), encode_command("getfd", {{"fdname", "state"}}), file.get());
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
