// Shell completion. Each shell's script only calls the hidden command `space complete`, so an
// installed script stays correct when commands and flags change.
#pragma once

#include "cli/framework/command_tree.hpp"

namespace space::cli {

// Returns the script for "bash", "fish" or "zsh".
const char* completion_script(const std::string& shell);

// What may stand at the cursor on a partly typed command line.
struct Completions {
  // The part of the word under the cursor that has been typed so far.
  std::string prefix;
  // The flags or subcommands that are valid there, not yet filtered by `prefix`.
  std::vector<std::string> words;
  // Whether the word names a sandbox. If so, the caller gets the candidates from the server.
  bool expects_sandbox = false;
};

// `typed` holds the words after "space". Its last element is the word under the cursor.
Completions find_completions(CLI::App& root, std::vector<std::string> typed);

}  // namespace space::cli
