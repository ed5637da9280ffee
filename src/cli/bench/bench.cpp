#include "cli/bench/bench.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "base/defer.hpp"
#include "base/mount.hpp"
#include "base/signals.hpp"
#include "base/subprocess.hpp"
#include "cli/bench/trials.hpp"
#include "cli/framework/console.hpp"
#include "cli/framework/table.hpp"
#include "node/machines/node_core.hpp"
#include "server/data_dir.hpp"

namespace space::cli {

namespace {

std::string with_decimals(double number, int decimals) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed, decimals).ptr};
}

double in_ms(Duration time) { return std::chrono::duration<double, std::milli>{time}.count(); }

// Measures all contenders on each engine that works, and collects the results.
class Bench {
 public:
  Bench(const Executor& executor, const server::NodeOptions& node, BenchOptions options,
        Format format)
      : node_(node), options_(options), format_(format), core_(executor, node.node) {}

  Task<> run() { return finally(measure_all(), core_.detach()); }
  const json::array& results() const { return results_; }

 private:
  Task<> measure_all() {
    const runtime::LoopDevice image{node::seed_image(node_.node.system_dir).file,
                                    runtime::Access::read_only};
    mount_new("erofs", root_, MS_RDONLY, {}, image.path());
    const Defer unmount{[&] { ::umount2(root_.c_str(), MNT_DETACH); }};
    node::Engines engines{core_.table, core_.launcher, node_.engines, node_.agent};
    for (const Engine engine : kEngines) {
      if (node_.engine.value_or(engine) != engine) continue;
      runtime::Runtime* runtime = nullptr;
      try {
        runtime = co_await engines.choose(engine);
      } catch (const Error& error) {
        print_diagnostic(error.what());
        continue;
      }
      co_await finally(measure(*runtime), close_all());
    }
  }

  Task<> measure(runtime::Runtime& runtime) {
    const runtime::Traits traits = runtime.traits();
    print_diagnostic("measuring ", traits.title);
    const fs::path home = node_.node.data_dir / name_of(traits.engine);
    // The first contender is the baseline that the others are compared with.
    co_await add_contender(traits.is_vm() ? bare_vm(core_, runtime)
                                          : bare_runsc(runtime.program(), root_, home / "bare"));
    for (const Prewarming prewarming :
         {Prewarming::pool, Prewarming::spare_engines, Prewarming::none})
      co_await add_contender(
          own_server(node_, traits.engine, prewarming, home / cat(contenders_.size())));
    try {
      if (const auto program = find_program("podman"))
        co_await add_contender(podman(*program, root_, home / "podman"));
    } catch (const Error& error) {
      print_diagnostic("leaving out podman: ", error.what());
    }

    std::vector<Row> rows{
        {"ENGINE", "WORK", "BY", "P50 MS", "P90 MS", "P99 MS", "P50 / FIRST", "PER SECOND"}};
    const Contenders pair{contenders_[0], contenders_[1]};
    print_diagnostic("1/4: commands");
    record(traits, co_await time_commands(pair, options_.rounds), rows);
    print_diagnostic("2/4: creates, one at a time");
    record(traits, co_await time_creates(contenders_, options_.rounds), rows);
    print_diagnostic("3/4: bursts of creates");
    record(traits, co_await time_bursts(contenders_, options_.burst), rows);
    print_diagnostic("4/4: real work");
    // An emulated guest would need many minutes, and measure only the emulator.
    if (traits.isolation != runtime::Isolation::none) {
      Contender* unprepared = contenders_[3];
      co_await add_contender(host_in_chroot(root_, home / "host"));
      const Contenders workers{contenders_.back(), unprepared};
      record(traits, co_await time_real_work(workers, options_.files), rows);
    }
    if (format_ == Format::text) print_table(rows);
  }

  Task<> add_contender(std::unique_ptr<Contender> contender) {
    Contender& added = *owned_.emplace_back(std::move(contender));
    co_await added.open();
    contenders_.push_back(&added);
  }

  Task<> close_all() {
    contenders_.clear();
    for (const auto& contender : std::exchange(owned_, {})) {
      try {
        co_await contender->close();
      } catch (const Error& error) {
        print_diagnostic("cleaning up after ", contender->name(), ": ", error.what());
      }
    }
  }

  void record(const runtime::Traits& traits, const std::vector<Series>& all,
              std::vector<Row>& rows) {
    for (const Series& series : all) {
      json::object result{{"engine", traits.title},
                          {"work", series.work},
                          {"by", series.contender},
                          {"count", series.times.size()},
                          {"per_second", to_json(series.per_second)}};
      Row& row = rows.emplace_back(Row{traits.title, series.work, series.contender});
      for (const size_t percent : {50U, 90U, 99U}) {
        result[cat('p', percent, "_ms")] = in_ms(series.percentile(percent));
        row.push_back(with_decimals(in_ms(series.percentile(percent)), 1));
      }
      row.push_back(with_decimals(in_ms(series.percentile(50)) / in_ms(all[0].percentile(50)), 2));
      row.push_back(series.per_second ? with_decimals(*series.per_second, 1) : "-");
      results_.push_back(std::move(result));
    }
  }

  const server::NodeOptions& node_;
  BenchOptions options_;
  Format format_;
  fs::path root_ = node_.node.data_dir / "root";
  node::NodeCore core_;
  std::vector<std::unique_ptr<Contender>> owned_;
  Contenders contenders_;
  json::array results_;
};

}  // namespace

Task<int> bench(Executor executor, server::NodeOptions node, BenchOptions options, Format format) {
  server::require_root("bench");
  // A private mount namespace makes our mounts disappear when this process exits. unshare() must
  // come before any thread is started.
  check(::unshare(CLONE_NEWNS), "create a mount namespace");
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
        "detach from the host's mounts");
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  const server::ScratchDir scratch{"bench"};
  node.node.data_dir = scratch.path();
  Bench measurements{executor, node, options, format};
  co_await interruptible(signals, measurements.run());
  if (format == Format::json) print(to_text(measurements.results()));
  co_return measurements.results().empty() ? 1 : 0;
}

}  // namespace space::cli
