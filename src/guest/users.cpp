#include "guest/users.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>
#include <memory>
#include <mutex>

#include "base/error.hpp"
#include "base/time.hpp"

namespace space::guest {
namespace {

// The text of a file, which is read again only when the file has changed. Nearly every call to the
// agent looks up a user, and on gVisor one stat is much cheaper than opening and reading a file.
class CachedFile {
 public:
  explicit CachedFile(const char* path) : path_(path) {}

  std::shared_ptr<std::string> text() {
    // Timestamps are coarse, so a file that has only just changed may change again unnoticed.
    constexpr Duration kTimestampSlack = 50ms;
    struct stat info{};
    ::stat(path_, &info);
    const Time changed{info.st_ctim.tv_sec * 1s + info.st_ctim.tv_nsec / 1000 * 1us};
    const Version version{info.st_ino, info.st_size, changed};
    if (version != version_) {
      const bool is_settled = now() - changed > kTimestampSlack;
      text_ = std::make_shared<std::string>(read_file_or_empty(path_));
      const bool was_read = std::ssize(*text_) == info.st_size;
      version_ = is_settled && was_read ? std::optional{version} : std::nullopt;
      *text_ += '\n';  // fmemopen refuses an empty buffer.
    }
    return text_;
  }

 private:
  using Version = std::tuple<ino_t, off_t, Time>;

  const char* path_;
  std::optional<Version> version_;
  std::shared_ptr<std::string> text_;
};

enum class Database : uint8_t { users, groups };

// Opens /etc/passwd or /etc/group for fgetpwent or fgetgrent. getpwnam cannot be used, because it
// loads NSS plug-ins, which a static program cannot do. The two functions return pointers into a
// buffer that all threads share, so the returned file holds a mutex until it is closed.
auto open_database(Database which) {
  static std::recursive_mutex mutex;
  static CachedFile users{"/etc/passwd"};
  static CachedFile groups{"/etc/group"};
  const auto lock = std::make_shared<std::scoped_lock<std::recursive_mutex>>(mutex);
  const auto text = (which == Database::users ? users : groups).text();
  auto close = [text, lock](std::FILE* file) { (void)std::fclose(file); };
  return std::unique_ptr<std::FILE, decltype(close)>{::fmemopen(text->data(), text->size(), "r"),
                                                     close};
}

std::vector<gid_t> groups_of(const std::string& name, gid_t primary) {
  std::vector<gid_t> groups{primary};
  const auto database = open_database(Database::groups);
  while (const group* entry = database ? ::fgetgrent(database.get()) : nullptr) {
    for (char** member = entry->gr_mem; *member != nullptr; ++member) {
      if (name == *member && entry->gr_gid != primary) groups.push_back(entry->gr_gid);
    }
  }
  return groups;
}

std::optional<gid_t> find_group(const std::string& name) {
  if (const auto gid = name == "root" ? 0 : parse_number<gid_t>(name);
      gid && *gid != static_cast<gid_t>(-1))
    return gid;
  const auto database = open_database(Database::groups);
  while (const group* entry = database ? ::fgetgrent(database.get()) : nullptr) {
    if (name == entry->gr_name) return entry->gr_gid;
  }
  return std::nullopt;
}

// "+GROUP" adds a group to the user's own, if the image has it. "GROUP" replaces them all.
void apply_group(ProcessUser& user, const std::string& name) {
  if (name.starts_with('+')) {
    if (const auto gid = find_group(name.substr(1))) user.groups.push_back(*gid);
    return;
  }
  const auto gid = find_group(name);
  if (!gid)
    throw Error(Code::invalid_argument, "the sandbox has no group ", quote(name))
        .with_errno(EINVAL);
  user.gid = *gid;
  user.groups = {*gid};
}

// Sets the calling thread's effective user and groups, and returns whether that succeeded. It uses
// raw system calls, because the C library's wrappers change every thread. It first returns to root,
// which changing the groups requires, and sets the user last. The -1 arguments leave the real and
// saved ids as root, so the change can be undone.
bool set_thread_user(const ProcessUser& user) {
  // System calls are slow on gVisor, so those that would change nothing are left out. Root's access
  // does not depend on its groups, so they stay as the last user had them.
  thread_local uid_t uid = 0;
  thread_local gid_t gid = 0;
  thread_local std::optional<std::vector<gid_t>> groups;
  const auto set_id = [](long call, auto& current, auto wanted) {
    if (current != wanted && ::syscall(call, -1, wanted, -1) == 0) current = wanted;
    return current == wanted;
  };
  if (!set_id(SYS_setresuid, uid, uid_t{0})) return false;
  if (user.uid != 0 && groups != user.groups) {
    if (::syscall(SYS_setgroups, user.groups.size(), user.groups.data()) < 0) return false;
    groups = user.groups;
  }
  return set_id(SYS_setresgid, gid, user.gid) && set_id(SYS_setresuid, uid, user.uid);
}

}  // namespace

// Gives the calling thread root's capabilities while it acts as another user. Changing the
// effective uid clears the effective capabilities, but they stay permitted because the real uid is
// still root, so they can be turned on again.
static bool regain_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) < 0) return false;
  for (auto& set : sets) set.effective = set.permitted;
  return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

std::string name_of_user(uid_t uid) {
  return uid == static_cast<uid_t>(-1) ? cat(uid) : find_user(uid == 0 ? "root" : cat(uid)).name;
}

std::string name_of_group(gid_t gid) {
  const auto database = open_database(Database::groups);
  while (const group* entry = database ? ::fgetgrent(database.get()) : nullptr) {
    if (gid == entry->gr_gid) return entry->gr_name;
  }
  return cat(gid);
}

ScopedUser::ScopedUser(const User& user) {
  if (set_thread_user(user.credentials) && (!user.privileged || regain_capabilities())) return;
  const int number = errno;
  set_thread_user({});
  throw Error::from_errno(number, "act as " + user.name);
}

ScopedUser::~ScopedUser() { set_thread_user({}); }

fs::path resolve(const User& user, const std::string& path) {
  const fs::path whole = (fs::path{"/"} / user.home / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

User find_user(const std::string& name) {
  if (const size_t colon = name.find(':'); colon != std::string::npos) {
    User user = find_user(name.substr(0, colon));
    apply_group(user.credentials, name.substr(colon + 1));
    return user;
  }
  const auto uid = name == "root" ? 0 : parse_number<uid_t>(name);
  const auto database = open_database(Database::users);
  while (const passwd* entry = database ? ::fgetpwent(database.get()) : nullptr) {
    if (name != entry->pw_name && uid != entry->pw_uid) continue;
    return {entry->pw_name,
            entry->pw_dir,
            entry->pw_shell,
            {entry->pw_uid, entry->pw_gid, groups_of(entry->pw_name, entry->pw_gid)}};
  }
  // Refuse the uid -1. To setresuid it means "do not change", which would leave the process as
  // root.
  if (uid && *uid != static_cast<uid_t>(-1)) return {name, "/", "/bin/sh", {*uid, *uid, {}}};
  throw Error(Code::invalid_argument, "the sandbox has no user ", quote(name)).with_errno(EUSERS);
}

}  // namespace space::guest
