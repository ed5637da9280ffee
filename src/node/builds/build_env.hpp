#pragma once

#include <optional>
#include <vector>

#include "model/recipe.hpp"
#include "node/machines/node_core.hpp"
#include "node/storage/library.hpp"

namespace space::node {

// What an image, or a context, may hold once it is unpacked.
struct ImageLimits {
  int64_t mib = 32 * 1024;
  int64_t files = 2'000'000;

  Error too_large(std::string_view subject, std::string_view where = {}) const {
    return Error(Code::too_large, subject, " passes the limit of ", mib, " MiB (--image-max-mib)",
                 where);
  }
};

// What every build on a node works with.
struct BuildEnv {
  NodeCore& core;
  runtime::Runtime& runtime;
  Library& library;
  std::string_view packer;  // The program space-packer itself.
  ImageLimits limits;
  int64_t step_cache_bytes = 0;

  fs::path step_cache() const { return core.settings.data_dir / "build-cache"; }
};

// One build, as the code that does its work sees it.
class BuildSession {
 public:
  virtual ~BuildSession() = default;

  // Of any kind but scratch and stage. Its file stays until the build ends.
  virtual Task<Release> find_base(BaseImage base) = 0;
  // A release whose file was made from what `key` stands for.
  virtual Task<std::optional<Release>> find_made(std::string key) = 0;
  virtual fs::path upload(const std::string& name) const = 0;  // Throws if there is none.
  // Runs `work` while a guest of that id may use the build's network.
  virtual Task<> with_network(SandboxId id, Task<> work) = 0;

  virtual void begin_step(int64_t number) = 0;
  virtual void show(std::string_view output) = 0;
  template <class... Parts>
  void log_line(const Parts&... parts) {
    show(cat(parts..., '\n'));
  }

  OrgId org;
  Size size;         // Of its guests.
  fs::path scratch;  // A folder that goes when it ends.
  std::vector<Hold> holds;
};

}  // namespace space::node
