#include <memory>
#include <utility>
#include <vector>

#include "cli/bench/contender.hpp"
#include "cli/client/child_server.hpp"
#include "cli/client/remote_process.hpp"

namespace space::cli {

namespace {

std::vector<std::string> flags_for(Prewarming prewarming) {
  if (prewarming == Prewarming::spare_engines) return {};
  return {"--spare-engines=0"};
}

// Runs `space up` as a child process, and measures it through its API.
class OwnServer final : public Contender {
 public:
  OwnServer(const server::NodeOptions& node, Engine engine, Prewarming prewarming, fs::path home)
      : Contender(prewarming == Prewarming::pool            ? "SPACE, pooled"
                  : prewarming == Prewarming::spare_engines ? "SPACE, no pool"
                                                            : "SPACE, no spare"),
        prewarming_(prewarming),
        server_(node, engine, std::move(home), flags_for(prewarming)) {}

  Task<> open() override {
    co_await server_.start();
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
    const json::value accepted = co_await server_.api().call(std::move(create));
    const std::string id = sandboxes_.emplace_back(text_at(accepted, "sandbox_id"));
    const json::value* ended = accepted.as_object().if_contains("operation");
    if (ended == nullptr || ended->at("state") != "succeeded")
      co_await server_.api().wait_for_operation(accepted);
    co_await run_in(id);
  }

  Task<> run() override { return run_in(sandboxes_.back()); }

  Task<std::string> run_workload(std::vector<std::string> argv) override {
    co_await run_in(sandboxes_.back(), std::move(argv));
    ApiClient::Request download{
        "GET", cat(sandbox_path(sandboxes_.back()), "/files/content?path=", kWorkloadTimes)};
    const auto client = co_await server_.api().open(std::move(download));
    co_return co_await client->reader().read_body(kMiB);
  }

  Task<> remove_all() override {
    for (const std::string& id : std::exchange(sandboxes_, {}))
      co_await server_.api().run_operation("DELETE", sandbox_path(id));
  }

  Task<> close() override { return server_.stop(); }

 private:
  static constexpr Duration kPollInterval = 50ms;

  Task<> until_prewarmed(int64_t count) {
    if (prewarming_ == Prewarming::pool) {
      const json::object wanted{
          {"template_name", "seed"}, {"target_ready_slots", count}, {"refill_per_tick", 100}};
      while ((co_await server_.api().admin("PUT", "/warm-pools", wanted)).at("ready_slots") !=
             count)
        co_await sleep_for(kPollInterval);
    } else if (prewarming_ == Prewarming::spare_engines) {
      while ((co_await server_.api().admin("GET", "/capacity")).at("spare_engines") !=
             server::ServerOptions{}.spare_engines)
        co_await sleep_for(kPollInterval);
    }
  }

  Task<> run_in(std::string id, std::vector<std::string> argv = kBenchCommand) {
    RemoteProcess process{
        server_.api(), std::move(id), {.argv = std::move(argv)}, RemoteProcess::Mode::output_only};
    co_await process.run();
    if (process.exit_code() != 0)
      throw Error(Code::internal, "the command exited with ", process.exit_code());
  }

  Prewarming prewarming_;
  ChildServer server_;
  std::vector<std::string> sandboxes_;
};

}  // namespace

std::unique_ptr<Contender> own_server(const server::NodeOptions& node, Engine engine,
                                      Prewarming prewarming, const fs::path& home) {
  return std::make_unique<OwnServer>(node, engine, prewarming, home);
}

}  // namespace space::cli
