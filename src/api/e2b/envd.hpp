#pragma once

#include <functional>
#include <map>
#include <optional>

#include "api/routes.hpp"
#include "base/field.hpp"

namespace space::api::e2b {

// What E2B's own agent serves on its port. No such program runs in our guests: this translates.

// One call of the Connect protocol, with JSON.
class ConnectRpc {
 public:
  ConnectRpc(http::Exchange& exchange, const Services& given, dataplane::SandboxRef sandbox);

  // The one message of a request, or the next of a client's stream. Empty at the end of that.
  Task<std::optional<json::value>> receive();
  Task<json::value> request();
  // The one answer, or the next of a stream.
  Task<> send(json::value message);
  // Runs `work`, which sends, until it ends, the client goes or its deadline passes. Meanwhile it
  // sends `keepalive` when there has been nothing else.
  Task<> stream(Task<> work, json::value keepalive);
  // Runs a method, and ends the answer in whichever way suits how that went.
  Task<> serve(std::function<Task<>(ConnectRpc&)> method);

  protocol::Place place(const Field& path) const;

  const Services& services;
  const dataplane::SandboxRef target;
  std::string user;  // Empty: the sandbox's own.
  std::optional<Duration> timeout;

 private:
  Task<> send_envelope(char flags, std::string text);
  Task<> keep_alive(json::value keepalive);

  http::Exchange& exchange_;
  bool is_stream_;
  std::string pending_;
  Time last_sent_ = now();
  Semaphore sending_{1};
};

using Methods = std::map<std::string, std::function<Task<>(ConnectRpc&)>>;
const Methods& process_methods();
const Methods& filesystem_methods();

// GET and POST /files.
Task<> serve_files(http::Exchange& exchange, const Services& services,
                   dataplane::SandboxRef target);
Task<> send_file(http::Exchange& exchange, const Services& services, dataplane::SandboxRef target,
                 protocol::Place place);

// With "~" as the user's home. All is done with root's access, as E2B does it.
protocol::Place place_of(std::string user, std::string path);
Task<std::optional<protocol::FileEntry>> stat_if_exists(const Services& services,
                                                        dataplane::SandboxRef target,
                                                        protocol::Place place);

// The user name of an `Authorization: Basic`, or nothing.
std::string basic_user(const http::Exchange& exchange);
// Whether an error means that the sandbox is gone or asleep, rather than that a call has failed.
bool is_sandbox_gone(const Error& error);

}  // namespace space::api::e2b
