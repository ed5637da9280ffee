// Each command returns the exit code, or throws an error that says what to do.
#pragma once

#include "cli/options.hpp"

namespace space::cli {

enum class Format : uint8_t { text, json };

Task<int> up(Executor executor, NodeOptions node, UpOptions options);
Task<int> down(Executor executor, NodeOptions node);
Task<int> doctor(Executor executor, NodeOptions node, Format format);
Task<int> env(fs::path data_dir, Format format);
Task<int> run(ClientOptions client, SandboxOptions sandbox, CommandOptions command);
Task<int> exec(ClientOptions client, std::string sandbox, CommandOptions command);
Task<int> shell(ClientOptions client, std::string sandbox, CommandOptions command);

Task<int> sandbox_create(ClientOptions client, SandboxOptions options, Format format);
Task<int> sandbox_list(ClientOptions client, Format format);
Task<int> sandbox_get(ClientOptions client, std::string sandbox, Format format);
Task<int> sandbox_delete(ClientOptions client, std::vector<std::string> sandboxes);

// One of the two is "SANDBOX:PATH".
Task<int> copy(ClientOptions client, std::string from, std::string to, std::string user);
// `ports` is "PORT" or "LOCAL:PORT".
Task<int> port_forward(ClientOptions client, std::string sandbox, std::string ports);

// Reads the command line and runs the command.
int main(int argc, char** argv, std::string_view version, std::string_view agent);

}  // namespace space::cli
