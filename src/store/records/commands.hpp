#pragma once

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space::store {

class Connection;

// One entry of a sandbox's command history. All that it says about the command is in `sealed`.
struct StoredCommand {
  SandboxId sandbox_id;
  int64_t number = 0;  // Counts the sandbox's commands from 1.
  std::string id;
  int64_t bytes_so_far = 0;  // What this entry and all earlier ones count towards the limit.
  Time started_at;
  std::optional<Time> ended_at;
  std::string sealed;
};
BOOST_DESCRIBE_STRUCT(StoredCommand, (),
                      (sandbox_id, number, id, bytes_so_far, started_at, ended_at, sealed))

// Queries on the history of commands.
class CommandRecords {
 public:
  explicit CommandRecords(Connection& db) : db_(db) {}

  // Adds an entry that counts as `bytes`, and removes the oldest ended ones that take the sandbox's
  // history past `max_bytes`. Returns the new entry's number.
  int64_t add(StoredCommand command, int64_t bytes, int64_t max_bytes);
  void save(const StoredCommand& command);
  // A command that a rollback has revived has several entries. This returns the newest.
  std::optional<StoredCommand> find(const SandboxId& sandbox, const std::string& id);
  // Returns the entries whose number is lower than `before`, newest first.
  std::vector<StoredCommand> list(const SandboxId& sandbox, int64_t before, size_t limit);
  std::vector<StoredCommand> list_running(const SandboxId& sandbox);
  // Returns the newest entry of each command that was running at `time`, oldest first.
  std::vector<StoredCommand> list_running_at(const SandboxId& sandbox, Time time);
  // Returns the running sandboxes that have a command whose end has not been seen.
  std::vector<SandboxId> sandboxes_to_follow();
  void end_running(const SandboxId& sandbox, Time time);
  void remove_all(const SandboxId& sandbox);

 private:
  Connection& db_;
};

}  // namespace space::store
