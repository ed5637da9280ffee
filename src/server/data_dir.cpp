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
  // Mode 0711 lets the user who ran sudo open the contact file and the control socket, which that
  // user owns, but not list the folder.
  make_folder(data_dir, 0711);
  path_ = fs::canonical(data_dir);
  lock_ = open_file(path_ / "lock", O_RDWR | O_CREAT | O_NOFOLLOW);
  // There are two locks. The fcntl lock belongs to this process alone, so it detects a live server
  // at once. The second lock is shared with a forked child until the child calls exec. Such a child
  // can outlive a killed server, so the second lock is waited for.
  const struct flock whole{.l_type = F_WRLCK};
  if (::fcntl(lock_.get(), F_SETLK, &whole) < 0) {
    if (errno != EAGAIN && errno != EACCES) check(-1, "lock ", path_);
    throw Error(Code::conflict, "another server is using ", path_,
                ": stop it with `space down`, or choose another --data-dir");
  }
  lock_exclusively(lock_, cat("another server in ", path_), 60s);
}

// The socket is named through /proc/self/fd, because its real path may be longer than the 108 bytes
// that a Unix socket address allows.
Listener listen_on_control_socket(const fs::path& data_dir) {
  const Fd folder = open_file(data_dir, O_PATH | O_DIRECTORY);
  const fs::path path = path_of(folder) / kSocketFile;
  fs::remove(path);
  Fd socket = make_socket(AF_UNIX);
  // bind() gives the socket file this mode, so other users never have access to it.
  check(::fchmod(socket.get(), 0600), "restrict ", kSocketFile);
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
