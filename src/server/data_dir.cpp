#include "server/data_dir.hpp"

#include <sys/stat.h>

#include "base/json_file.hpp"

namespace space::server {
namespace {

constexpr const char* kContactFile = "client.json";
constexpr const char* kSocketFile = "control.sock";

std::optional<uid_t> sudo_user() {
  const char* uid = std::getenv("SUDO_UID");
  return uid == nullptr ? std::nullopt : parse_number<uid_t>(uid);
}

Error started_by_another_user(const fs::path& data_dir) {
  return Error(Code::forbidden, "the server in ", data_dir,
               " was started by another user: use sudo, or set SPACE_API_URL and SPACE_API_TOKEN");
}

}  // namespace

Contact Contact::load(const fs::path& data_dir) {
  const fs::path file = data_dir / kContactFile;
  if (::access(file.c_str(), R_OK) < 0 && errno == EACCES) throw started_by_another_user(data_dir);
  if (auto contact = load_json_file<Contact>(file)) return *contact;
  throw Error(Code::not_found, "no server has been started in ", data_dir,
              ": run `sudo space up`, or name its folder with --data-dir");
}

std::string Contact::saved_token(const fs::path& data_dir) {
  return load_json_file<Contact>(data_dir / kContactFile).value_or(Contact{}).token;
}

void Contact::save(const fs::path& data_dir) const {
  save_json_file(data_dir / kContactFile, *this, {.owner = sudo_user()});
}

void require_root(std::string_view command) {
  if (::geteuid() != 0) {
    throw Error(Code::forbidden, "this needs root rights to manage sandboxes: run `sudo space ",
                command, '`');
  }
}

ScratchDir::ScratchDir(std::string_view command) {
  std::string name = cat("/var/tmp/space-", command, ".XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) check(-1, "create a folder in /var/tmp");
  path_ = fs::canonical(name);
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

DataDirLock::DataDirLock(const fs::path& data_dir) {
  // Others may pass through to the two files that are theirs, but not look around.
  make_folder(data_dir, 0711);
  path_ = fs::canonical(data_dir);
  lock_ = open_file(path_ / "lock", O_RDWR | O_CREAT | O_NOFOLLOW);
  // The first lock is this process's alone. The second is also held by a child that it has begun,
  // until that runs its program, and such a child may outlive a server that is killed.
  const struct flock whole{.l_type = F_WRLCK};
  if (::fcntl(lock_.get(), F_SETLK, &whole) < 0) {
    if (errno != EAGAIN && errno != EACCES) check(-1, "lock ", path_);
    throw Error(Code::conflict, "another server is using ", path_,
                ": stop it with `space down`, or choose another --data-dir");
  }
  lock_exclusively(lock_, cat("another server in ", path_), 60s);
}

// The socket is named through a descriptor, because its own path may be too long for an address.
Listener listen_on_control_socket(const fs::path& data_dir) {
  const Fd folder = open_file(data_dir, O_PATH | O_DIRECTORY);
  const fs::path path = path_of(folder) / kSocketFile;
  fs::remove(path);
  Fd socket = make_socket(AF_UNIX);
  check(::fchmod(socket.get(), 0600), "restrict ", kSocketFile);  // The file takes this mode.
  Listener listener{std::move(socket), Address::of_path(path)};
  check(::lchown(path.c_str(), sudo_user().value_or(0), -1), "set the owner of ", kSocketFile);
  return listener;
}

Task<std::optional<Stream>> connect_to_control_socket(const fs::path& data_dir) {
  try {
    const Fd folder = open_file(data_dir, O_PATH | O_DIRECTORY);
    co_return co_await connect(Address::of_path(path_of(folder) / kSocketFile));
  } catch (const Error& error) {
    if (error.system_errno() == EACCES) require_root("down");
    if (error.system_errno() != ENOENT && error.system_errno() != ECONNREFUSED) throw;
  }
  co_return std::nullopt;
}

}  // namespace space::server
