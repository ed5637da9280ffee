// Each command returns the exit code, or throws an error that says what to do.
#pragma once

#include "cli/options.hpp"

namespace space::cli {

enum class Format : uint8_t { text, json };

Task<int> up(Executor executor, NodeOptions node, UpOptions options);
Task<int> down(Executor executor, NodeOptions node);
Task<int> doctor(Executor executor, NodeOptions node, Format format);
Task<int> env(fs::path data_dir, Format format);
Task<int> run(ClientOptions client, RunOptions options);

// Reads the command line and runs the command.
int main(int argc, char** argv, std::string_view version, std::string_view agent);

}  // namespace space::cli
