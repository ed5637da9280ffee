#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>

#include "base/defer.hpp"
#include "guest/sudo.hpp"
#include "protocol/channel.hpp"

namespace space::guest {
namespace {

constexpr size_t kMostCallers = 256;

struct Caller {
  std::optional<ucred> identity;
  std::vector<Fd> stdio;
};

// The kernel vouches for the identity. SO_PEERCRED would be simpler, but gVisor answers it wrongly.
Caller receive_caller(int socket) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(3 * sizeof(int))>
      extra{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = extra.data(),
                 .msg_controllen = extra.size()};
  check(::recvmsg(socket, &message, MSG_CMSG_CLOEXEC), "receive descriptors");
  Caller caller;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) {
      std::memcpy(&caller.identity.emplace(), CMSG_DATA(part), sizeof(ucred));
    }
    for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
         at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
      caller.stdio.emplace_back(fd);
    }
  }
  return caller;
}

std::vector<std::string> command_line(const SudoRequest& request, const User& user) {
  if (!request.shell && !request.argv.empty()) return request.argv;
  std::vector<std::string> argv{user.shell};
  if (request.login) argv.emplace_back("-l");
  if (!request.argv.empty()) argv.insert(argv.end(), {"-c", "\"$@\"", user.shell});
  argv.insert(argv.end(), request.argv.begin(), request.argv.end());
  return argv;
}

pid_t start_for(const System& system, const Caller& caller, SudoRequest request) {
  const auto& identity = caller.identity;
  if (!identity || caller.stdio.size() != 3 ||
      (identity->uid != 0 && identity->uid != system.profile.user("").credentials.uid)) {
    throw Error(Code::forbidden, "only root and the sandbox's own user may use sudo");
  }
  const User user = system.profile.user(request.user);
  request.env.insert(request.env.end(), {{"SUDO_USER", find_user(cat(identity->uid)).name},
                                         {"SUDO_UID", cat(identity->uid)},
                                         {"SUDO_GID", cat(identity->gid)}});
  const Fd membership = Workload::open_membership(system.workload.tree_of(identity->pid));
  return spawn({.argv = command_line(request, user),
                .env = system.profile.environment(user, request.env),
                .cwd = request.login ? user.home : request.cwd,
                .fds = {caller.stdio[0].get(), caller.stdio[1].get(), caller.stdio[2].get()},
                .cgroups = {membership.get()},
                .user = user.credentials});
}

Task<> forward_signals(protocol::Channel& channel, pid_t pid) {
  for (;;) {
    const SudoSignal signal = co_await channel.expect<SudoSignal>();
    ::kill(-pid, signal.number);
  }
}

Task<> run_command(const System& system, protocol::Channel& channel) {
  co_await channel.stream().until_readable();
  Caller caller = receive_caller(channel.stream().fd());
  const pid_t pid = start_for(system, caller, co_await channel.expect<SudoRequest>());
  caller = {};  // Or a pipe to the command would stay open after it has closed its end.

  struct Ending {
    std::optional<int> status;
    Notifier known;
  };
  const auto ending = std::make_shared<Ending>();
  system.reaper.watch(pid, [ending](int status) {
    ending->status = status;
    ending->known.notify_all();
  });
  co_await race(ending->known.until([&] { return ending->status.has_value(); }),
                forward_signals(channel, pid));
  const int status = ending->status.value_or(0);
  protocol::Exited outcome{.exit_code = static_cast<uint8_t>(WEXITSTATUS(status))};
  if (WIFSIGNALED(status)) outcome.signal = static_cast<uint8_t>(WTERMSIG(status));
  co_await channel.send(outcome);
}

Task<> serve_caller(System system, Stream stream) {
  protocol::Channel channel{std::move(stream)};
  co_await protocol::report_failure(channel, run_command(system, channel));
}

}  // namespace

Task<> serve_sudo(System system) {
  // Ahead of any /usr/bin/sudo on the standard PATH. A disk that was booted before has the link.
  make_folder("/usr/local/bin");
  if (::symlink(protocol::kAgentPath, "/usr/local/bin/sudo") < 0 && errno != EEXIST)
    check(-1, "link sudo");

  Fd socket = make_socket(AF_UNIX);
  const int on = 1;
  check(::setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)),
        "ask for credentials");
  Listener listener{std::move(socket), Address::of_path(kSudoSocket)};
  check(::chmod(kSudoSocket, 0666), "open up ", kSudoSocket);
  co_await serve_connections(listener, kMostCallers, [&](Stream stream) {
    return serve_caller(system, std::move(stream));
  });
}

}  // namespace space::guest
