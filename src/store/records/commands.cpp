#include "store/records/commands.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<StoredCommand> kCommands{"commands", "sandbox_id, number"};

}  // namespace

int64_t CommandRecords::add(StoredCommand command, int64_t bytes, int64_t max_bytes) {
  const StoredCommand last =
      kCommands.one(db_, "WHERE sandbox_id = ?1 ORDER BY number DESC LIMIT 1", command.sandbox_id)
          .value_or(StoredCommand{});
  command.number = last.number + 1;
  command.bytes_so_far = last.bytes_so_far + bytes;
  save(command);
  if (command.bytes_so_far > max_bytes) {
    post(db_,
         "DELETE FROM commands WHERE sandbox_id = ?1 AND bytes_so_far <= ?2 AND ended_at IS NOT "
         "NULL",
         command.sandbox_id, command.bytes_so_far - max_bytes);
  }
  return command.number;
}

void CommandRecords::save(const StoredCommand& command) { kCommands.save(db_, command); }

std::optional<StoredCommand> CommandRecords::find(const SandboxId& sandbox, const std::string& id) {
  return kCommands.one(db_, "WHERE sandbox_id = ?1 AND id = ?2 ORDER BY number DESC LIMIT 1",
                       sandbox, id);
}

std::vector<StoredCommand> CommandRecords::list(const SandboxId& sandbox, int64_t before,
                                                size_t limit) {
  return kCommands.all(db_, "WHERE sandbox_id = ?1 AND number < ?2 ORDER BY number DESC LIMIT ?3",
                       sandbox, before, limit);
}

std::vector<StoredCommand> CommandRecords::list_running(const SandboxId& sandbox) {
  return kCommands.all(db_, "WHERE sandbox_id = ?1 AND ended_at IS NULL", sandbox);
}

std::vector<StoredCommand> CommandRecords::list_running_at(const SandboxId& sandbox, Time time) {
  return kCommands.all(db_,
                       "WHERE sandbox_id = ?1 AND number IN (SELECT MAX(number) FROM commands "
                       "WHERE sandbox_id = ?1 AND started_at <= ?2 "
                       "AND (ended_at IS NULL OR ended_at > ?2) GROUP BY id) ORDER BY number",
                       sandbox, time);
}

std::vector<SandboxId> CommandRecords::sandboxes_to_follow() {
  return column<SandboxId>(db_,
                           "SELECT id FROM sandboxes WHERE state = 'running' AND id IN "
                           "(SELECT sandbox_id FROM commands WHERE ended_at IS NULL)");
}

void CommandRecords::end_running(const SandboxId& sandbox, Time time) {
  post(db_, "UPDATE commands SET ended_at = ?2 WHERE sandbox_id = ?1 AND ended_at IS NULL", sandbox,
       time);
}

void CommandRecords::remove_all(const SandboxId& sandbox) {
  post(db_, "DELETE FROM commands WHERE sandbox_id = ?1", sandbox);
}

}  // namespace space::store
