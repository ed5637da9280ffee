#pragma once

#include <optional>
#include <vector>

#include "node/builds/build_env.hpp"
#include "node/network/network_service.hpp"
#include "node/storage/bases.hpp"
#include "node/storage/system_images.hpp"
#include "node/storage/uploads.hpp"

namespace space::node {

// The node's services that a BuildJob uses.
struct BuildParts {
  rpc::Peer& control_plane;
  SystemImages& system;
  Uploads& uploads;
  NetworkService& network;
  Bases& bases;
  BuildEnv build_env;
};

// One queued or running build. Its log is kept in memory until the build ends.
class BuildJob final : public BuildSession {
 public:
  BuildJob(const BuildParts& parts, StartBuild request);

  // Waits for a permit from `turns`, runs the build, and reports its success, failure or
  // cancellation to the control plane.
  Task<> run(Semaphore& turns);
  void cancel();

  const Build& build() const { return build_; }
  const std::vector<LogLine>& log() const { return log_; }
  Notifier& changed() { return changed_; }

 private:
  Task<Release> find_base(BaseImage base) override;
  Task<std::optional<Release>> find_made(std::string key) override;
  fs::path upload(const std::string& name) const override;
  Task<> with_network(SandboxId id, Network network, Task<> work) override;
  void begin_step(int64_t number) override { build_.step = number; }
  void show(std::string_view output) override;

  Task<> work(Semaphore& turns, std::optional<Release>& made);
  Task<Release> make();
  Task<> until_cancelled();
  Task<> record(const std::optional<Release>& made, const std::optional<Error>& error);
  Task<Release> borrow_for_build(Release release);

  // Returns the name of the upload, if the build imports an archive.
  std::optional<std::string> imported_archive() const;
  std::optional<RegistryLogin> login_for(const std::string& registry);
  void end_line();

  const BuildParts& parts_;
  Build build_;
  BuildRequest request_;
  std::optional<std::vector<std::string>> registries_;
  Hold archive_claim_;
  std::vector<LogLine> log_;
  std::string line_;
  size_t log_bytes_ = 0;
  bool is_cancelled_ = false;
  Notifier changed_;
};

}  // namespace space::node
