// What a sandbox's history says about one command, and how the server's observations change that.
#pragma once

#include <variant>

#include "control/accounts/secret_sealer.hpp"
#include "model/value_mask.hpp"
#include "protocol/messages.hpp"
#include "store/records.hpp"

namespace space::protocol {

BOOST_DESCRIBE_ENUM(Cause, exit, signal, timeout, out_of_memory, sandbox_stopped)
BOOST_DESCRIBE_STRUCT(Exited, (), (cause, exit_code, signal))

}  // namespace space::protocol

namespace space::control {

// The encrypted part of an entry. If an entry has ended without `exit`, `start_error` or `is_lost`,
// its sandbox stopped or failed while the command ran.
struct CommandDetails {
  static constexpr size_t kOutputBytes = 4 * kKiB;
  // How much output it takes to find the variables' values in the part that is kept.
  static constexpr size_t kTailBytes = kOutputBytes + ValueMask::kMaxBytes;

  std::vector<std::string> argv;
  bool is_argv_cut = false;
  bool is_argv_masked = false;
  std::string cwd;
  std::string user;
  bool is_place_known = false;  // The guest has said which folder and user those really are.
  bool has_terminal = false;
  bool is_e2b = false;
  std::vector<std::string> variables;  // The names of those that the command was given.
  std::vector<ValueMask> masks;        // For their values.
  std::optional<protocol::Exited> exit;
  std::optional<std::string> start_error;
  bool is_lost = false;  // The guest no longer knew it, as after a rollback.
  std::string output;
  uint64_t output_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(CommandDetails, (),
                      (argv, is_argv_cut, is_argv_masked, cwd, user, is_place_known, has_terminal,
                       is_e2b, variables, masks, exit, start_error, is_lost, output, output_bytes))

struct CommandRecord {
  store::StoredCommand stored;
  CommandDetails details;

  // Throws if the entry was encrypted with another key.
  static CommandRecord open(const SecretSealer& sealer, const OrgId& org,
                            store::StoredCommand stored);
};

// Something that the server has seen of a command. Only the server's own start adds an entry, so a
// guest can neither invent a command nor change what was asked for.
struct CommandObservation {
  struct Refused {
    std::string message;
  };
  struct Lost {};

  SandboxId sandbox;
  std::string process_id;
  // The command is about to start, has failed to, has made progress or ended, or is gone.
  std::variant<protocol::ProcessSpec, Refused, protocol::ProcessInfo, Lost> what;
  Time at = now();

  // Updates the history. Returns the number of the entry if it is new.
  std::optional<int64_t> apply(store::Records& records, const SecretSealer& sealer) const;
};

// Brings the history of a sandbox in line with the snapshot from which it goes on: the commands
// that were running then are running in it, and no others.
void resume_history(store::Records& records, const SecretSealer& sealer, const Snapshot& snapshot,
                    const Sandbox& sandbox);

}  // namespace space::control
