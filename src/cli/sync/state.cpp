#include "cli/sync/state.hpp"

#include <cstdlib>

#include "base/crypto.hpp"
#include "base/json_file.hpp"

namespace space::cli::sync {
namespace {

struct StateFile {
  int format = 1;
  SyncedFiles files;
};
BOOST_DESCRIBE_STRUCT(StateFile, (), (format, files))

fs::path state_home() {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment.
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  // NOLINTEND(concurrency-mt-unsafe)
  if (state != nullptr && *state == '/') return state;
  if (home != nullptr && *home == '/') return fs::path{home} / ".local/state";
  throw Error(Code::failed_precondition,
              "set HOME or XDG_STATE_HOME, for a sync to keep its state");
}

}  // namespace

State::State(const fs::path& local, const std::string& remote)
    : folder_(state_home() / "space/sync" / sha256_hex(cat(local, '\0', remote)).substr(0, 32)) {
  make_folder(folder_, 0700);
  lock_ = open_file(folder_ / "lock", O_RDWR | O_CREAT);
  lock_exclusively(lock_, "another sync of these folders", 60s);
  fs::remove_all(staging());
  make_folder(staging());
}

State::~State() {
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
}

SyncedFiles State::load() const {
  return load_json_file<StateFile>(folder_ / "files.json").value_or(StateFile{}).files;
}

void State::save(const SyncedFiles& files) const {
  save_json_file(folder_ / "files.json", StateFile{.files = files});
}

}  // namespace space::cli::sync
