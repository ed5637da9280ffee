#include "guest/image_additions.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "guest/interception.hpp"
#include "guest/modules.hpp"
#include "guest/setuid_stub.hpp"
#include "guest/sudo.hpp"
#include "guest/users.hpp"

namespace space::guest {
namespace {

void keep_path_in_login_shells() {
  const std::string script = protocol::agent_file("path.sh");
  write_file(script, R"sh(# /etc/profile may have replaced the PATH of the image or the command.
case ":$PATH:" in
  *":${SPACE_LOGIN_PATH:-$PATH}:"*) ;;
  *) export PATH="$SPACE_LOGIN_PATH:$PATH" ;;
esac
)sh");
  // The "00-" makes this script run first, so that the image's own scripts see the restored PATH.
  link_into_image(script, "/etc/profile.d/00-space-path.sh");
}

// Returns whether the image has a real sudo. A symlink to the substitute from an earlier boot does
// not count, because the agent's folder is a new tmpfs and the symlink is still dangling.
bool has_own_sudo(const protocol::Identity& identity) {
  return find_executable("sudo", {}) ||
         std::ranges::any_of(identity.env, [](const protocol::Variable& variable) {
           return variable.name == "PATH" && find_executable("sudo", {"PATH=" + variable.value});
         });
}

void provide_sudo(const protocol::Identity& identity) {
  // SPACE 0.1 put a symlink to the agent at this path, in every disk and every image that it built.
  // Remove it, because it comes before the image's own sudo in PATH.
  constexpr const char* kOldLink = "/usr/local/bin/sudo";
  if (std::error_code missing; fs::read_symlink(kOldLink, missing) == protocol::kAgentPath)
    fs::remove(kOldLink);

  const uid_t uid = find_user(identity.user).credentials.uid;
  write_file(sudoers_path(), sudoers_for(uid), 0440);
  link_into_image(sudoers_path(), "/etc/sudoers.d/space");
  if (has_own_sudo(identity)) return;

  const std::string substitute = protocol::agent_file("sudo");
  // Nothing is made setuid if only root may run sudo.
  if (uid == 0) {
    link_into_image(protocol::kAgentPath, substitute);
  } else {
    write_file(substitute, setuid_stub());
    check(::chmod(substitute.c_str(), 04755), "make sudo setuid");
  }
  // The real sudo package installs to this path, so installing it replaces the substitute.
  link_into_image(substitute, "/usr/bin/sudo");
}

}  // namespace

void link_into_image(const fs::path& target, const fs::path& link) {
  if (::symlink(target.c_str(), link.c_str()) == 0 || errno != ENOENT) return;
  make_folder(link.parent_path());
  check(::symlink(target.c_str(), link.c_str()), "link ", link);
}

void attempt_addition(const std::function<void()>& addition) {
  try {
    addition();
  } catch (...) {
    log::warn(Error::from().what());
  }
}

void add_to_image(const protocol::Identity& identity) {
  attempt_addition(keep_path_in_login_shells);
  attempt_addition([] { link_into_image("/proc/mounts", "/etc/mtab"); });
  if (const auto folders = module_folders(); fs::exists(folders.first))
    attempt_addition([&] { link_into_image(folders.first, folders.second); });
  attempt_addition([&] { add_chromium_policy(identity.trust_anchor); });
  attempt_addition([&] { provide_sudo(identity); });
}

}  // namespace space::guest
