#pragma once

#include <optional>
#include <vector>

#include "model/recipe.hpp"
#include "node/machines/node_core.hpp"
#include "node/storage/image_store.hpp"

namespace space::node {

// The maximum size and number of files of an unpacked image or build context.
struct ImageLimits {
  int64_t mib = 32 * 1024;
  int64_t files = 2'000'000;

  Error too_large(std::string_view subject, std::string_view where = {}) const {
    return Error(Code::too_large, subject, " passes the limit of ", mib, " MiB (--image-max-mib)",
                 where);
  }
};

// The services and settings that all builds on a node share.
struct BuildEnv {
  NodeCore& core;
  runtime::Runtime& runtime;
  ImageStore& images;
  // The bytes of the space-packer executable, which is copied into build guests.
  std::string_view packer;
  ImageLimits limits;
};

// One build, as seen by the code that imports, plans and runs it. BuildJob implements this.
class BuildSession {
 public:
  virtual ~BuildSession() = default;

  // Finds or imports a base image, of any kind except `scratch` and `stage`. The image's file is
  // protected from garbage collection until the build ends.
  virtual Task<Release> find_base(BaseImage base) = 0;
  // Returns an earlier release whose image was built with the cache key `key`, if there is one. A
  // forced build gets none.
  virtual Task<std::optional<Release>> find_made(std::string key) = 0;
  // Returns the path of an uploaded archive. Throws if there is no upload of that name.
  virtual fs::path upload(const std::string& name) const = 0;
  // What a guest may reach: what the build's network policy allows, or nothing.
  enum class Network : uint8_t { policy, none };
  // Runs `work`, during which the guest with this id gets that network.
  virtual Task<> with_network(SandboxId id, Network network, Task<> work) = 0;

  // Sets the step number for the log lines that follow. -1 means no step.
  virtual void begin_step(int64_t number) = 0;
  // Appends raw output to the build's log.
  virtual void show(std::string_view output) = 0;
  template <class... Parts>
  void log_line(const Parts&... parts) {
    show(cat(parts..., '\n'));
  }

  OrgId org;
  BuildId build_id;
  Environment secrets;  // The values for secret mounts, by id.
  Size size;            // The size of the guests that run the build's steps.
  fs::path scratch;     // A temporary folder, deleted when the build ends.
  // Protects the images that the build uses from garbage collection.
  std::vector<ObjectStore::Lease> holds;
};

}  // namespace space::node
