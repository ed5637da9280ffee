#pragma once

#include <functional>
#include <map>
#include <optional>

#include "api/routes.hpp"
#include "base/field.hpp"

namespace space::api::e2b {

// Emulates envd, the agent that E2B runs inside its sandboxes. SPACE's guests do not run envd: the
// server translates each envd request into calls to SPACE's own guest agent.

// One call of the Connect RPC protocol with JSON encoding, either unary or streaming.
class ConnectRpc {
 public:
  ConnectRpc(http::Exchange& exchange, const Services& given, dataplane::SandboxRef sandbox);

  // Returns the message of a unary request, or the next message of a client stream. Returns nullopt
  // at the end of the stream.
  Task<std::optional<json::value>> receive();
  // Returns the request's only message. Throws if there is none, or more than one.
  Task<json::value> request();
  // Sends the response to a unary call, or the next message of a streaming response.
  Task<> send(json::value message);
  // Queues the last message of a stream that has begun. It goes out with the end of the stream.
  Task<> send_last(json::value message);
  // Runs `work`, which sends the stream's messages, until it ends, the client disconnects or the
  // client's deadline passes. Sends `keepalive` whenever the stream has been silent for a while.
  Task<> stream(Task<> work, json::value keepalive);
  // Runs an RPC method and finishes the response, with a Connect error if the method throws.
  // Rethrows instead if the sandbox is gone, or if the connection must be broken to signal the
  // error.
  Task<> serve(std::function<Task<>(ConnectRpc&)> method);

  protocol::UserPath place(const Field& path) const;
  const http::Exchange& exchange() const { return exchange_; }

  const Services& services;
  const dataplane::SandboxRef target;
  std::string user;  // The user to act as. Empty means the sandbox's default user.
  std::optional<Duration> timeout;

 private:
  Task<> begin_stream_once();
  Task<> send_message(std::string text);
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

// Serves envd's GET /files (download) and POST /files (upload).
Task<> serve_files(http::Exchange& exchange, const Services& services,
                   dataplane::SandboxRef target);
Task<> send_file(http::Exchange& exchange, const Services& services, dataplane::SandboxRef target,
                 protocol::UserPath place);

// Converts an envd path, in which "~" means the user's home folder. As in E2B, file operations have
// root's permissions, and `user` only becomes the owner of new files.
protocol::UserPath place_of(std::string user, std::string path);
Task<std::optional<protocol::FileEntry>> stat_if_exists(const Services& services,
                                                        dataplane::SandboxRef target,
                                                        protocol::UserPath place);

// Clients tell envd's errors apart by their words. This runs `work`, and if it fails with an errno
// in `phrases`, puts envd's phrase for that errno in front of the message.
using Phrases = std::map<int, std::string>;
template <class T>
Task<T> with_phrases(Task<T> work, Phrases phrases) {
  try {
    co_return co_await std::move(work);
  } catch (const Error& error) {
    const auto phrase = phrases.find(error.system_errno());
    if (phrase == phrases.end()) throw;
    throw Error(error.code(), phrase->second, ": ", error.what()).with_errno(phrase->first);
  }
}
// Returns the message for a client of envd, in which an errno is spelt as Go spells it.
std::string envd_message(const Error& error);

// Returns the user name of an `Authorization: Basic` header, or "" if there is none.
std::string basic_user(const http::Exchange& exchange);
// Whether an error means that the sandbox does not exist or is not running, as opposed to a failure
// of the call inside the guest.
bool is_sandbox_gone(const Error& error);

}  // namespace space::api::e2b
