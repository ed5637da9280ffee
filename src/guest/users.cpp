#include "guest/users.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>

#include <cstdio>
#include <memory>

#include "base/error.hpp"

namespace space::guest {
namespace {

// The files are read directly because getpwnam loads plug-ins, which a static program cannot.
auto open_table(const char* path) {
  const auto close = [](std::FILE* file) { (void)std::fclose(file); };
  return std::unique_ptr<std::FILE, decltype(close)>{std::fopen(path, "re")};
}

std::vector<gid_t> groups_of(const std::string& name, gid_t primary) {
  std::vector<gid_t> groups{primary};
  const auto table = open_table("/etc/group");
  while (const group* entry = table ? ::fgetgrent(table.get()) : nullptr) {
    for (char** member = entry->gr_mem; *member != nullptr; ++member) {
      if (name == *member && entry->gr_gid != primary) groups.push_back(entry->gr_gid);
    }
  }
  return groups;
}

gid_t find_group(const std::string& name) {
  if (const auto gid = name == "root" ? 0 : parse_number<gid_t>(name);
      gid && *gid != static_cast<gid_t>(-1))
    return *gid;
  const auto table = open_table("/etc/group");
  while (const group* entry = table ? ::fgetgrent(table.get()) : nullptr) {
    if (name == entry->gr_name) return entry->gr_gid;
  }
  throw Error(Code::invalid_argument, "the sandbox has no group ", quote(name)).with_errno(EINVAL);
}

// Raw calls, because the C library's change every thread. gVisor has no setfsuid.
bool act_as(const Credentials& user) {
  return ::syscall(SYS_setresuid, -1, 0, -1) == 0 &&
         ::syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
         ::syscall(SYS_setresgid, -1, user.gid, -1) == 0 &&
         ::syscall(SYS_setresuid, -1, user.uid, -1) == 0;
}

}  // namespace

ActingAs::ActingAs(const User& user) {
  if (act_as(user.credentials)) return;
  const int number = errno;
  act_as({});
  throw Error::from_errno(number, "act as " + user.name);
}

ActingAs::~ActingAs() { act_as({}); }

fs::path resolve(const User& user, const std::string& path) {
  const fs::path whole = (fs::path{"/"} / user.home / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

User find_user(const std::string& name) {
  if (const size_t colon = name.find(':'); colon != std::string::npos) {
    User user = find_user(name.substr(0, colon));
    user.credentials.gid = find_group(name.substr(colon + 1));
    user.credentials.groups = {user.credentials.gid};
    return user;
  }
  const auto uid = name == "root" ? 0 : parse_number<uid_t>(name);
  const auto table = open_table("/etc/passwd");
  while (const passwd* entry = table ? ::fgetpwent(table.get()) : nullptr) {
    if (name != entry->pw_name && uid != entry->pw_uid) continue;
    return {entry->pw_name,
            entry->pw_dir,
            entry->pw_shell,
            {entry->pw_uid, entry->pw_gid, groups_of(entry->pw_name, entry->pw_gid)}};
  }
  // To the kernel, -1 means "leave it as it is", which would be root.
  if (uid && *uid != static_cast<uid_t>(-1)) return {name, "/", "/bin/sh", {*uid, *uid, {}}};
  throw Error(Code::invalid_argument, "the sandbox has no user ", quote(name)).with_errno(EINVAL);
}

}  // namespace space::guest
