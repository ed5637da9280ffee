#pragma once

#include <optional>
#include <vector>

#include "builder/order.hpp"
#include "control/egress.hpp"
#include "control/templates.hpp"
#include "control/uploads.hpp"

namespace space::control {

// What a caller wants built, or imported: that is one stage with no instructions.
struct BuildRequest {
  BuildId id = BuildId::generate();
  std::string template_name;
  std::vector<Stage> stages;  // None for a system template.
  std::optional<RegistryLogin> login;
  std::vector<std::string> tags{"latest"};
  std::optional<std::string> description;
  bool force = false;   // Nothing comes from the cache.
  bool pull = false;    // Images are fetched again, even if they have been before.
  bool start = false;   // The image's ENTRYPOINT and CMD become an app.
  Resources builder;    // The size of the guests that run the steps.
  Resources resources;  // The default size of its sandboxes.
  std::optional<json::value> network_policy;
};

// What builds work with besides their node.
struct BuildParts {
  store::Store& store;
  Templates& templates;
  Uploads& uploads;
  Egress& egress;
  worker::Bases& bases;
  builder::Workshop shop;
  OrgId managing_org;
  std::vector<std::string> registries;  // From which other organisations may import.
};

// One build while it waits or runs. Its log is in memory until it ends.
class BuildJob final : public builder::Order {
 public:
  BuildJob(const BuildParts& parts, Build build, BuildRequest request);

  // Waits for one of `turns`, works, and records how it ended, whichever way that was.
  Task<> run(Semaphore& turns);
  void cancel();

  const Build& build() const { return build_; }
  const std::vector<LogLine>& log() const { return log_; }
  Notifier& changed() { return changed_; }

 private:
  Task<Release> find_base(Base base) override;
  Task<std::optional<Release>> find_made(std::string key) override;
  fs::path upload(const std::string& name) const override;
  Task<> with_network(SandboxId id, Task<> work) override;
  void begin_step(int64_t number) override { build_.step = number; }
  void show(std::string_view output) override;

  Task<> work(Semaphore& turns, std::optional<Release>& made);
  Task<Release> make();
  Task<> until_cancelled();
  Task<> record(const std::optional<Release>& made, const std::optional<Error>& error);
  Task<Release> held(Release release);
  void end_line();

  const BuildParts& parts_;
  Build build_;
  BuildRequest request_;
  std::vector<LogLine> log_;
  std::string line_;
  size_t log_bytes_ = 0;
  bool is_cancelled_ = false;
  Notifier changed_;
};

}  // namespace space::control
