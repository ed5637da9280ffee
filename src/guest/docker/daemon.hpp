// Sets up an image's own Docker daemon for a sandbox.
#pragma once

#include "guest/profile.hpp"

namespace space::guest::docker {

// Mounts and links what the daemon needs, and returns the app that runs it. Throws if the image
// lacks a program.
protocol::App prepare_daemon(Kernel kernel, const protocol::Identity& identity);

// The wrappers, which end by replacing themselves with the image's program. The only argument of
// dockerd's is the id of the group that may use the daemon.
[[noreturn]] void dockerd_main(const std::vector<std::string>& arguments);
[[noreturn]] void containerd_main(std::vector<std::string> arguments);

// Returns the image's program that a wrapper stands in for.
std::string wrapped_program(const std::string& name);
[[noreturn]] void exec_wrapped(const std::string& name, std::vector<std::string> arguments);

}  // namespace space::guest::docker
