#include "guest/image_additions.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "guest/sudo.hpp"
#include "guest/users.hpp"

namespace space::guest {
namespace {

// Leaves whatever is there already.
void link_into_image(const fs::path& target, const fs::path& link) {
  if (::symlink(target.c_str(), link.c_str()) == 0 || errno != ENOENT) return;
  make_folder(link.parent_path());
  check(::symlink(target.c_str(), link.c_str()), "link ", link);
}

void keep_path_in_login_shells() {
  const std::string script = protocol::agent_file("path.sh");
  write_file(script, R"sh(# /etc/profile may have replaced the PATH of the image or the command.
case ":$PATH:" in
  *":${SPACE_LOGIN_PATH:-$PATH}:"*) ;;
  *) export PATH="$SPACE_LOGIN_PATH:$PATH" ;;
esac
)sh");
  // First of its folder, so that the image's own scripts build on it.
  link_into_image(script, "/etc/profile.d/00-space-path.sh");
}

// Our link from an earlier boot does not count, since it still leads nowhere.
bool has_own_sudo(const protocol::Identity& identity) {
  return find_executable("sudo", {}) ||
         std::ranges::any_of(identity.env, [](const protocol::Variable& variable) {
           return variable.name == "PATH" && find_executable("sudo", {"PATH=" + variable.value});
         });
}

void provide_sudo(const protocol::Identity& identity) {
  // SPACE 0.1 put its own here, ahead of the image's, in every disk and every image that it built.
  constexpr const char* kOldLink = "/usr/local/bin/sudo";
  if (std::error_code missing; fs::read_symlink(kOldLink, missing) == protocol::kAgentPath)
    fs::remove(kOldLink);

  const uid_t uid = find_user(identity.user).credentials.uid;
  write_file(sudoers_path(), sudoers_for(uid), 0440);
  link_into_image(sudoers_path(), "/etc/sudoers.d/space");
  if (has_own_sudo(identity)) return;

  const std::string substitute = protocol::agent_file("sudo");
  // Only a copy can be setuid, and it takes memory, so there is none where root alone may use it.
  if (uid == 0) {
    link_into_image(protocol::kAgentPath, substitute);
  } else {
    write_file(substitute, read_file(protocol::kAgentPath));
    check(::chmod(substitute.c_str(), 04755), "make sudo setuid");
  }
  link_into_image(substitute, "/usr/bin/sudo");  // Where a package would replace it.
}

}  // namespace

void add_to_image(const protocol::Identity& identity) {
  const auto attempt = [](const auto& addition) {
    try {
      addition();
    } catch (...) {
      log::warn(Error::from().what());
    }
  };
  attempt(keep_path_in_login_shells);
  attempt([] { link_into_image("/proc/mounts", "/etc/mtab"); });
  attempt([&] { provide_sudo(identity); });
}

}  // namespace space::guest
