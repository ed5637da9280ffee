#include "guest/sudo.hpp"

#include <getopt.h>
#include <grp.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/error.hpp"
#include "guest/interception.hpp"
#include "guest/users.hpp"

namespace space::guest {
namespace {

constexpr std::string_view kUsage =
    "usage: sudo [-bEHiKklnSsVv] [-D FOLDER] [-g GROUP] [-u USER] [NAME=VALUE...] COMMAND...";

struct Request {
  enum class Shell : uint8_t { none, plain, login };

  std::vector<std::string> command;
  std::map<std::string, std::string> env;
  std::optional<std::string> user;
  std::optional<std::string> group;
  std::optional<std::string> folder;
  Shell shell = Shell::none;
  bool is_background = false;
  bool lists_rights = false;
  bool prints_version = false;
  bool needs_no_command = false;
};

// Copies the caller's environment variables whose names `is_wanted` accepts into the request.
template <class Filter>
void keep_variables(Request& request, const Filter& is_wanted) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const size_t equals = variable.find('=');
    if (equals != std::string_view::npos && is_wanted(variable.substr(0, equals)))
      request.env[cat(variable.substr(0, equals))] = variable.substr(equals + 1);
  }
}

bool is_listed(std::string_view name, std::string_view list_with_commas) {
  return std::ranges::count(split(list_with_commas, ','), name) > 0;
}

bool is_always_kept(std::string_view name) {
  return is_listed(name, "COLORTERM,DISPLAY,LANG,LANGUAGE,TERM,TZ") || name.starts_with("LC_") ||
         name == kJavaOptionsVariable || std::ranges::count(kRootsVariables, name) > 0;
}

void apply_option(Request& request, int option, const char* value) {
  const auto without_hash = [value] { return value + (value[0] == '#' ? 1 : 0); };
  if (option == '?') throw Error(Code::invalid_argument, kUsage);
  if (option == 'u') request.user = without_hash();
  if (option == 'g') request.group = without_hash();
  if (option == 'D') request.folder = value;
  if (option == 's') request.shell = Request::Shell::plain;
  if (option == 'i') request.shell = Request::Shell::login;
  request.is_background |= option == 'b';
  request.lists_rights |= option == 'l';
  request.prints_version |= option == 'V';
  request.needs_no_command |= option == 'v' || option == 'k' || option == 'K';
  if (option == 'E') {
    keep_variables(request, [value](std::string_view name) {
      return value == nullptr ? !is_listed(name, "HOME,LOGNAME,PATH,SHELL,USER")
                              : is_listed(name, value);
    });
  }
}

Request parse_arguments(std::vector<std::string>& arguments) {
  static constexpr std::array<option, 17> kLongOptions{
      {{"background", no_argument, nullptr, 'b'},
       {"chdir", required_argument, nullptr, 'D'},
       {"group", required_argument, nullptr, 'g'},
       {"list", no_argument, nullptr, 'l'},
       {"login", no_argument, nullptr, 'i'},
       {"non-interactive", no_argument, nullptr, 'n'},
       {"preserve-env", optional_argument, nullptr, 'E'},
       {"prompt", required_argument, nullptr, 'p'},
       {"remove-timestamp", no_argument, nullptr, 'K'},
       {"reset-timestamp", no_argument, nullptr, 'k'},
       {"set-home", no_argument, nullptr, 'H'},
       {"shell", no_argument, nullptr, 's'},
       {"stdin", no_argument, nullptr, 'S'},
       {"user", required_argument, nullptr, 'u'},
       {"validate", no_argument, nullptr, 'v'},
       {"version", no_argument, nullptr, 'V'}}};
  std::vector<char*> argv = pointers_to(arguments);
  Request request;
  keep_variables(request, is_always_kept);
  for (;;) {
    const int option = ::getopt_long(static_cast<int>(arguments.size()), argv.data(),
                                     "+AbD:Eg:HiKklnp:Ssu:Vv", kLongOptions.data(), nullptr);
    if (option == -1) break;
    apply_option(request, option, optarg);
  }
  for (const std::string& argument : std::span{arguments}.subspan(optind)) {
    const size_t equals = argument.find('=');
    if (request.command.empty() && equals != std::string::npos && argument.find('/') > equals) {
      request.env[argument.substr(0, equals)] = argument.substr(equals + 1);
    } else {
      request.command.push_back(argument);
    }
  }
  return request;
}

// Joins `words` into a command line for `sh -c`, escaping special characters. Like the real sudo,
// it leaves "$" unescaped, so the shell expands variables.
std::string escape_for_shell(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    for (const char c : word)
      line += c == '\n' ? "'\n'" : is_alphanumeric_or({&c, 1}, "_-$") ? cat(c) : cat('\\', c);
    line += word.empty() ? "'' " : " ";
  }
  return line;
}

std::vector<std::string> command_line(const Request& request, const User& user) {
  if (request.shell == Request::Shell::none) return request.command;
  std::vector<std::string> argv{user.shell};
  if (request.shell == Request::Shell::login) argv.emplace_back("-l");
  if (!request.command.empty()) argv.insert(argv.end(), {"-c", escape_for_shell(request.command)});
  return argv;
}

// Returns the output of `sudo -l`: the caller's rights, or the given command with its full path.
std::string list_rights(std::vector<std::string> command, const User& caller) {
  if (command.empty())
    return cat("User ", caller.name,
               " may run the following commands:\n    (ALL : ALL) NOPASSWD: ALL\n");
  const std::optional<std::string> program = find_executable(command[0], {});
  if (!program) throw Error(Code::not_found, command[0], ": command not found");
  command[0] = *program;
  return join(command, " ") + '\n';
}

[[noreturn]] void run(Request request, const User& caller) {
  // With -g and no -u, the command runs as the caller, not as root.
  const std::string name = request.user.value_or(request.group ? caller.name : "root");
  const User user = find_user(request.group ? cat(name, ':', *request.group) : name);
  request.env.insert({{"PATH", cat(kStandardPath)},
                      {"HOME", user.home},
                      {"USER", user.name},
                      {"LOGNAME", user.name},
                      {"SHELL", user.shell}});
  request.env["SUDO_COMMAND"] = join(request.command, " ").substr(0, 4 * kKiB);
  request.env["SUDO_USER"] = caller.name;
  request.env["SUDO_UID"] = cat(::getuid());
  request.env["SUDO_GID"] = cat(::getgid());
  std::vector<std::string> env;
  env.reserve(request.env.size());
  for (const auto& [key, value] : request.env) env.push_back(cat(key, '=', value));

  const auto& [uid, gid, groups] = user.credentials;
  // Set the user last, because changing the groups needs root's privileges.
  check(::setgroups(groups.size(), groups.data()), "set the groups");
  check(::setresgid(gid, gid, gid), "set the group");
  check(::setresuid(uid, uid, uid), "set the user");
  if (request.folder) {
    check(::chdir(request.folder->c_str()), "enter ", *request.folder);
  } else if (request.shell == Request::Shell::login) {
    // A failure is ignored, because the user may have no home folder.
    [[maybe_unused]] const int entered = ::chdir(user.home.c_str());
  }
  if (request.is_background && check(::fork(), "start a process") > 0) ::_exit(0);

  const std::vector<std::string> argv = command_line(request, user);
  // execvpe searches this process's own PATH, not the PATH in `env`.
  ::setenv("PATH", request.env.at("PATH").c_str(), 1);
  ::execvpe(argv[0].c_str(), pointers_to(argv).data(), pointers_to(env).data());
  if (errno == ENOENT) throw Error(Code::not_found, argv[0], ": command not found");
  throw Error::from_errno(errno, "unable to execute " + argv[0]);
}

}  // namespace

std::string sudoers_for(uid_t user) {
  std::string text = cat('#', user, " ALL=(ALL:ALL) NOPASSWD: ALL\n");
  for (const char* name : kRootsVariables) text += cat("Defaults env_keep += ", name, '\n');
  return cat(text, "Defaults env_keep += ", kJavaOptionsVariable, '\n');
}

int sudo_main(std::vector<std::string> arguments) {
  if (::geteuid() != 0 ||
      (::getuid() != 0 && number_after(read_file(sudoers_path()), "#") != ::getuid()))
    throw Error(Code::forbidden, "only root and the template's user may use sudo");
  const User caller = find_user(cat(::getuid()));
  Request request = parse_arguments(arguments);
  if (request.lists_rights || request.prints_version) {
    write_all(STDOUT_FILENO, request.lists_rights ? list_rights(request.command, caller)
                                                  : "SPACE's stand-in for sudo\n");
    return 0;
  }
  if (!request.command.empty() || request.shell != Request::Shell::none)
    run(std::move(request), caller);
  if (request.needs_no_command) return 0;
  throw Error(Code::invalid_argument, kUsage);
}

}  // namespace space::guest
