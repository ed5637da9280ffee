#include "worker/snapshot.hpp"

#include "base/json_file.hpp"

namespace space::worker {
namespace {

constexpr const char* kManifest = "snapshot.json";

struct Manifest {
  int format = 1;
  std::string agent_secret;
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (format, agent_secret))

}  // namespace

void Snapshot::apply_changes_to(const Snapshot& previous) const {
  const fs::path memory = files().memory;
  clone_file(previous.files().memory, memory);
  copy_extents(open_file(changes(), O_RDONLY), open_file(memory, O_WRONLY));
  fs::permissions(memory, fs::status(changes()).permissions());
}

void Snapshot::seal(const std::string& agent_secret) const {
  for (const fs::path& file : {files().state, files().memory, disk()}) sync_path(file);
  save_json_file(folder_ / kManifest, Manifest{.agent_secret = agent_secret});
}

std::string Snapshot::agent_secret() const {
  if (auto manifest = load_json_file<Manifest>(folder_ / kManifest)) return manifest->agent_secret;
  throw Error(Code::failed_precondition, "the snapshot in ", folder_, " was never finished");
}

}  // namespace space::worker
