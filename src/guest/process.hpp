#pragma once

#include <memory>

#include "base/stream.hpp"
#include "guest/output_log.hpp"
#include "guest/profile.hpp"
#include "guest/reaper.hpp"
#include "guest/workload.hpp"

namespace space::guest {

// What every part of the agent works with.
struct System {
  Profile& profile;
  Workload& workload;
  Reaper& reaper;
  TaskGroup& tasks;
};

// One command, from its start until its record is dropped. It runs whether or not anyone follows
// it.
class Process : public std::enable_shared_from_this<Process> {
 public:
  // `output_grew` is called after each addition to the log, so that its owner can trim it.
  static std::shared_ptr<Process> start(const System& system, const protocol::ProcessSpec& spec,
                                        std::function<void(OutputLog&)> output_grew);

  pid_t pid() const { return pid_; }
  OutputLog& log() { return log_; }
  // Set once the leader has ended and all that it wrote is in the log.
  const std::optional<protocol::Exited>& outcome() const { return outcome_; }
  // Signalled on new output and on exit. Readers signal it when they have moved on or left.
  Notifier& changed() { return changed_; }

 private:
  struct Outlet {
    protocol::Source source;
    Stream stream;
  };

  Process(const System& system, std::function<void(OutputLog&)> output_grew)
      : system_(system), output_grew_(std::move(output_grew)) {}

  void launch(const protocol::ProcessSpec& spec);
  static Task<> collect(std::shared_ptr<Process> self, std::shared_ptr<Outlet> outlet);
  static Task<> enforce_timeout(std::shared_ptr<Process> self, Duration timeout);
  std::optional<size_t> read_once(Outlet& outlet);
  void finish(int wait_status);

  System system_;
  std::function<void(OutputLog&)> output_grew_;
  pid_t pid_ = 0;
  fs::path tree_;
  int64_t memory_kills_at_start_ = 0;
  bool timed_out_ = false;
  std::vector<std::shared_ptr<Outlet>> outlets_;
  OutputLog log_;
  std::optional<protocol::Exited> outcome_;
  Notifier changed_;
};

}  // namespace space::guest
