#include <getopt.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "guest/sudo.hpp"
#include "protocol/channel.hpp"

namespace space::guest {
namespace {

constexpr std::string_view kUsage = "usage: sudo [-EHiknsv] [-u USER] [NAME=VALUE...] COMMAND...";

std::optional<protocol::Variable> as_variable(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || !is_alphanumeric_or(text.substr(0, equals), "_"))
    return {};
  return protocol::Variable{std::string{text.substr(0, equals)},
                            std::string{text.substr(equals + 1)}};
}

// `wanted` is a list with commas, or empty for all but those that describe the calling user.
void keep_variables(SudoRequest& request, std::string_view wanted) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto variable = as_variable(*entry);
    if (!variable) continue;
    const auto names = split(wanted.empty() ? "HOME,USER,LOGNAME,SHELL" : wanted, ',');
    const bool named = std::ranges::find(names, variable->name) != names.end();
    if (named != wanted.empty()) request.env.push_back(*variable);
  }
}

// Empty if there is nothing to run, as for `sudo -v`.
std::optional<SudoRequest> parse_arguments(std::vector<std::string>& arguments) {
  static constexpr std::array<option, 9> kLongOptions{
      {{"user", required_argument, nullptr, 'u'},
       {"preserve-env", optional_argument, nullptr, 'E'},
       {"login", no_argument, nullptr, 'i'},
       {"shell", no_argument, nullptr, 's'},
       {"non-interactive", no_argument, nullptr, 'n'},
       {"set-home", no_argument, nullptr, 'H'},
       {"stdin", no_argument, nullptr, 'S'},
       {"validate", no_argument, nullptr, 'v'}}};
  std::vector<char*> argv;
  argv.reserve(arguments.size());
  for (std::string& argument : arguments) argv.push_back(argument.data());
  SudoRequest request{.cwd = fs::current_path()};
  keep_variables(request, "TERM,LANG,LC_ALL,TZ");
  bool may_be_empty = false;
  for (int flag = 0; (flag = ::getopt_long(static_cast<int>(argv.size()), argv.data(),
                                           "+u:p:EHiSknsv", kLongOptions.data(), nullptr)) != -1;) {
    if (flag == '?') throw Error(Code::invalid_argument, kUsage);
    if (flag == 'u') request.user = optarg[0] == '#' ? optarg + 1 : optarg;
    if (flag == 'E') keep_variables(request, optarg == nullptr ? "" : optarg);
    request.login |= flag == 'i';
    request.shell |= flag == 'i' || flag == 's';
    may_be_empty |= flag == 'v' || flag == 'k';
  }
  for (const std::string& argument : std::span{arguments}.subspan(optind)) {
    if (const auto variable = as_variable(argument); variable && request.argv.empty()) {
      request.env.push_back(*variable);
    } else {
      request.argv.push_back(argument);
    }
  }
  if (!request.argv.empty() || request.shell) return request;
  if (may_be_empty) return std::nullopt;
  throw Error(Code::invalid_argument, kUsage);
}

void send_stdio(int socket) {
  constexpr std::array<int, 3> kStdio{0, 1, 2};
  const ucred identity{::getpid(), ::getuid(), ::getgid()};
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(kStdio)) + CMSG_SPACE(sizeof(identity))>
      extra{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = extra.data(),
                 .msg_controllen = extra.size()};
  cmsghdr* part = CMSG_FIRSTHDR(&message);
  *part = {CMSG_LEN(sizeof(kStdio)), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(part), kStdio.data(), sizeof(kStdio));
  part = CMSG_NXTHDR(&message, part);
  *part = {CMSG_LEN(sizeof(identity)), SOL_SOCKET, SCM_CREDENTIALS};
  std::memcpy(CMSG_DATA(part), &identity, sizeof(identity));
  check(::sendmsg(socket, &message, 0), "reach the agent");
}

Task<> forward_signals(protocol::Channel& channel, Signals& signals) {
  for (;;) {
    const SudoSignal signal{co_await signals.next()};
    co_await channel.send(signal);
  }
}

Task<> run_remotely(const SudoRequest& request, std::optional<protocol::Exited>& outcome) {
  Signals signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
  protocol::Channel channel{co_await connect(Address::of_path(kSudoSocket))};
  send_stdio(channel.stream().fd());
  co_await channel.send(request);
  co_await race(store_result(channel.expect<protocol::Exited>(), outcome),
                forward_signals(channel, signals));
}

}  // namespace

int sudo_main(std::vector<std::string> arguments) {
  const std::optional<SudoRequest> request = parse_arguments(arguments);
  if (!request) return 0;
  std::optional<protocol::Exited> outcome;
  run_loop([&](const Executor&) { return run_remotely(*request, outcome); });
  if (!outcome) return 1;
  return outcome->signal != 0 ? 128 + outcome->signal : outcome->exit_code;
}

}  // namespace space::guest
