// Each command returns the exit code, or throws an error that says what to do.
#pragma once

#include "server/options.hpp"

namespace space::cli {

enum class Format : uint8_t { text, json };

Task<int> up(Executor executor, NodeOptions node, UpOptions options);
Task<int> down(Executor executor, NodeOptions node, std::string database_url, DownMode mode);
Task<int> migrate(fs::path data_dir, UpOptions options);

enum class Front : uint8_t { api, data_plane };
Task<int> serve_clients(Executor executor, Front front, fs::path data_dir, UpOptions options);
Task<int> serve_controller(Executor executor, fs::path data_dir, UpOptions options);
Task<int> serve_worker(Executor executor, NodeOptions node, UpOptions options);
Task<int> doctor(Executor executor, NodeOptions node, Format format);
Task<int> env(fs::path data_dir, Format format);
Task<int> run(ClientOptions client, SandboxOptions sandbox, CommandOptions command);
Task<int> exec(ClientOptions client, std::string sandbox, CommandOptions command);
Task<int> shell(ClientOptions client, std::string sandbox, CommandOptions command);

Task<int> sandbox_create(ClientOptions client, SandboxOptions options, Format format);
// `where` holds KEY=VALUE, for metadata.
Task<int> sandbox_list(ClientOptions client, std::vector<std::string> where, Format format);
Task<int> sandbox_get(ClientOptions client, std::string sandbox, Format format);
Task<int> sandbox_delete(ClientOptions client, std::vector<std::string> sandboxes,
                         std::vector<std::string> where);
Task<int> sandbox_act(ClientOptions client, std::vector<std::string> sandboxes, std::string verb);
Task<int> sandbox_fork(ClientOptions client, std::string sandbox, int64_t count);
Task<int> sandbox_update(ClientOptions client, std::string sandbox, SandboxOptions options);
Task<int> sandbox_set_timeout(ClientOptions client, std::string sandbox, std::string timeout);

// `checkpoint` is a name or an id.
Task<int> checkpoint_create(ClientOptions client, std::string sandbox, std::string name,
                            std::string retention);
Task<int> checkpoint_list(ClientOptions client, std::string sandbox, Format format);
Task<int> checkpoint_diff(ClientOptions client, std::string sandbox, std::string checkpoint,
                          std::string folder, Format format);
Task<int> checkpoint_rollback(ClientOptions client, std::string sandbox, std::string checkpoint,
                              bool wake);
Task<int> checkpoint_delete(ClientOptions client, std::string sandbox, std::string checkpoint);
Task<int> checkpoint_schedule(ClientOptions client, std::string sandbox, std::string interval,
                              std::optional<int64_t> keep);

Task<int> egress_log(ClientOptions client, std::string sandbox, Format format);
Task<int> credential_add(ClientOptions client, CredentialOptions options);
Task<int> credential_list(ClientOptions client, Format format);
Task<int> credential_rotate(ClientOptions client, std::string name);
Task<int> credential_delete(ClientOptions client, std::string name);

Task<int> template_import(ClientOptions client, BuildOptions options, Format format);
Task<int> template_build(ClientOptions client, BuildOptions options, Format format);
// Of the template's latest build, if `job` is empty.
Task<int> template_status(ClientOptions client, std::string name, std::string job, Format format);
Task<int> template_cancel(ClientOptions client, std::string name, std::string job);
Task<int> template_list(ClientOptions client, Format format);
Task<int> template_tag(ClientOptions client, std::string reference, std::string tag);
// A template, a tag or a release, as each reference has it.
Task<int> template_delete(ClientOptions client, std::vector<std::string> references);

Task<int> volume_create(ClientOptions client, std::string name, int64_t size_gib);
Task<int> volume_list(ClientOptions client, Format format);
Task<int> volume_delete(ClientOptions client, std::vector<std::string> volumes);

// One of the two is "SANDBOX:PATH".
Task<int> copy(ClientOptions client, std::string from, std::string to, std::string user);
// `ports` is "PORT" or "LOCAL:PORT".
Task<int> port_forward(ClientOptions client, std::string sandbox, std::string ports);

// Reads the command line and runs the command.
int main(int argc, char** argv, std::string_view version, std::string_view agent,
         std::string_view packer);

}  // namespace space::cli
