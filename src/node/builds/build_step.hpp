#pragma once

#include <memory>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "model/build_budget.hpp"
#include "node/builds/context.hpp"
#include "node/builds/download.hpp"

namespace space::node {

struct StagePlan;

// Files that reach a guest as a tar archive, on the standard input of space-packer.
struct FileSource {
  struct FromContext {
    std::shared_ptr<const BuildContext> context;
    BuildContext::Selection selection;
  };
  struct FromStage {
    std::shared_ptr<const StagePlan> stage;
    protocol::ProcessSpec select;  // Writes the archive, in a guest of that stage.
  };
  // One file, which never touches the host's disk, and so may be a secret.
  struct FromMemory {
    std::string name;
    std::string content;
  };

  std::variant<FromContext, FromStage, FromMemory, Download> origin;
  std::string digest;  // Stands for the files in the step's cache key.
};

struct StepCommand {
  protocol::ProcessSpec process;
  std::optional<FileSource> input;
};

// The work of one instruction that changes files. It runs in a guest of its own, and what its
// `commands` change becomes one layer.
struct BuildStep {
  // Where the guest has the disk for bind mounts, and the disk of the cache with this name.
  static std::string bind_disk_path() { return protocol::agent_file("binds"); }
  static std::string cache_disk_path(const std::string& name) {
    return cat(protocol::agent_file("cache-"), name);
  }

  std::string label;
  int64_t number = 0;
  std::string key;         // The cache key: a digest of this step and of everything before it.
  bool is_forced = false;  // The step must run even if its result is cached.
  std::vector<StepCommand> setup;  // These run first, and their changes are not kept.
  std::vector<StepCommand> commands;
  // Variables for `commands`. Only their names are part of the key.
  Environment secrets;
  Environment secret_ids;  // The id of each of `secrets` that comes from a mount, by its name.
  std::set<std::string> caches;
  bool needs_bind_disk = false;
  bool is_offline = false;
};

// Finds the files that a stage's instructions name.
class SourceFinder {
 public:
  virtual ~SourceFinder() = default;

  // What one COPY or mount takes from another stage or image, or else from an upload.
  struct Query {
    std::optional<BaseImage> from;
    std::string upload;
    std::vector<std::string> sources;
    std::vector<std::string> excludes;
    bool keeps_parents = false;
    // If this is set, the one source in `from` is taken as it is, with its own owner and mode, and
    // gets this name.
    std::string whole_as;
  };
  virtual Task<FileSource> select(Query query) = 0;
  virtual Task<FileSource> locate(Download download) = 0;
};

// These turn an instruction that comes next in `stage` into a step that has no key yet. `secrets`
// are the build's, by id.
Task<BuildStep> plan_copy(const Instruction& instruction, const StagePlan& stage,
                          SourceFinder& finder, BuildBudget& budget);
Task<BuildStep> plan_run(const Instruction& instruction, const StagePlan& stage,
                         SourceFinder& finder, const Environment& secrets, BuildBudget& budget);

}  // namespace space::node
