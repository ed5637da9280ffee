#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/subprocess.hpp"
#include "cli/bench/contender.hpp"
#include "cli/client/remote_process.hpp"

namespace space::cli {

namespace {

// Runs `space up` as a child process, and measures it through its API.
class OwnServer final : public Contender {
 public:
  OwnServer(const server::NodeOptions& node, Engine engine, Prewarming prewarming, fs::path home)
      : Contender(prewarming == Prewarming::pool            ? "SPACE, pooled"
                  : prewarming == Prewarming::spare_engines ? "SPACE, no pool"
                                                            : "SPACE, no spare"),
        prewarming_(prewarming),
        home_(std::move(home)) {
    up_ = {program_,
           "up",
           "--data-dir",
           home_,
           "--runtime",
           name_of(engine),
           "--listen=127.0.0.1:0",
           "--data-plane-listen=127.0.0.1:0",
           "--seed-pool=0",
           "--system-dir",
           node.node.system_dir,
           cat("--boot-timeout=", node.node.boot_timeout / 1s, 's')};
    if (prewarming != Prewarming::spare_engines) up_.emplace_back("--spare-engines=0");
    const auto& [firecracker, runsc, qemu, probe_limit, allows_emulation] = node.engines;
    if (allows_emulation) up_.emplace_back("--allow-emulation");
    for (const auto& [flag, path] :
         {std::pair{"--firecracker=", firecracker}, {"--runsc=", runsc}, {"--qemu=", qemu}}) {
      if (!path.empty()) up_.push_back(cat(flag, path));
    }
  }

  Task<> open() override {
    make_folder(home_, 0700);
    const Fd output = open_file(log(), O_WRONLY | O_CREAT | O_APPEND);
    process_.emplace(spawn({.argv = up_, .fds = {-1, output.get(), output.get()}}));
    while (read_file(log()).find("ready on") == std::string::npos) {
      if (process_->has_ended())
        throw Error(Code::internal, "the server did not start: ", trim(read_file(log())));
      co_await sleep_for(kPollInterval);
    }
    api_.emplace(ClientOptions{.data_dir = home_});
    // A first, unmeasured create makes the base snapshot, and tells the server which kind of spare
    // engines to start.
    co_await create_and_run();
    co_await remove_all();
  }

  Task<> prepare(int64_t count) override {
    return with_deadline(10min, "starting sandboxes ahead of time", until_prewarmed(count));
  }

  Task<> create_and_run() override {
    ApiClient::Request create{
        "POST", "/sandboxes", json::object{{"template", "seed"}}, {{"prefer", "wait=60"}}};
    const json::value accepted = co_await api_->call(std::move(create));
    const std::string id = sandboxes_.emplace_back(text_at(accepted, "sandbox_id"));
    const json::value* ended = accepted.as_object().if_contains("operation");
    if (ended == nullptr || ended->at("state") != "succeeded")
      co_await api_->wait_for_operation(accepted);
    co_await run_in(id);
  }

  Task<> run() override { return run_in(sandboxes_.back()); }

  Task<std::string> run_workload(std::vector<std::string> argv) override {
    co_await run_in(sandboxes_.back(), std::move(argv));
    ApiClient::Request download{
        "GET", cat(sandbox_path(sandboxes_.back()), "/files/content?path=", kWorkloadTimes)};
    const auto client = co_await api_->open(std::move(download));
    co_return co_await client->reader().read_body(kMiB);
  }

  Task<> remove_all() override {
    for (const std::string& id : std::exchange(sandboxes_, {}))
      co_await api_->run_operation("DELETE", sandbox_path(id));
  }

  Task<> close() override {
    if (!process_) co_return;
    std::vector<std::string> down{program_, "down", "--stop", "--data-dir", home_};
    co_await execute(std::move(down), log());
    co_await process_->until_ended();
    process_->collect();
  }

 private:
  static constexpr Duration kPollInterval = 50ms;

  Task<> until_prewarmed(int64_t count) {
    if (prewarming_ == Prewarming::pool) {
      const json::object wanted{
          {"template_name", "seed"}, {"target_ready_slots", count}, {"refill_per_tick", 100}};
      while ((co_await api_->admin("PUT", "/warm-pools", wanted)).at("ready_slots") != count)
        co_await sleep_for(kPollInterval);
    } else if (prewarming_ == Prewarming::spare_engines) {
      while ((co_await api_->admin("GET", "/capacity")).at("spare_engines") !=
             server::ServerOptions{}.spare_engines)
        co_await sleep_for(kPollInterval);
    }
  }

  Task<> run_in(std::string id, std::vector<std::string> argv = kBenchCommand) {
    RemoteProcess process{
        *api_, std::move(id), {.argv = std::move(argv)}, RemoteProcess::Mode::output_only};
    co_await process.run();
    if (process.exit_code() != 0)
      throw Error(Code::internal, "the command exited with ", process.exit_code());
  }

  fs::path log() const { return home_ / "log"; }

  Prewarming prewarming_;
  fs::path home_;
  fs::path program_ = fs::canonical("/proc/self/exe");
  std::vector<std::string> up_;
  std::optional<runtime::EngineProcess> process_;
  std::optional<ApiClient> api_;
  std::vector<std::string> sandboxes_;
};

}  // namespace

std::unique_ptr<Contender> own_server(const server::NodeOptions& node, Engine engine,
                                      Prewarming prewarming, const fs::path& home) {
  return std::make_unique<OwnServer>(node, engine, prewarming, home);
}

}  // namespace space::cli
