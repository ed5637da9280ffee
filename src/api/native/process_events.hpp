#pragma once

#include "api/native/event_id.hpp"
#include "api/services.hpp"
#include "http/server.hpp"

namespace space::api::native {

// A session's process as server-sent events, from wherever Last-Event-ID says.
class ProcessEvents {
 public:
  // Starts the process if need be. Whatever goes wrong here is still an HTTP error.
  static Task<ProcessEvents> open(const Services& services, const Session& session,
                                  std::optional<int64_t> last_event_id);

  // Sends `prelude`, then every event up to `closed`, as the body of a stream that has begun.
  Task<> send(http::Exchange& exchange, std::string prelude = {});

 private:
  ProcessEvents(dataplane::Attachment attachment, SessionId session)
      : attachment_(std::move(attachment)), session_(std::move(session)) {}

  Task<> relay(http::Exchange& exchange);
  void add(const char* type, json::object fields, std::optional<uint64_t> id = {});
  void add(const protocol::Output& output);
  void add(const protocol::Heartbeat& heartbeat);
  void add(const protocol::Exited& exited);

  dataplane::Attachment attachment_;
  SessionId session_;
  EventId position_;
  uint64_t seq_ = 0;  // Counts the output events of this connection.
  int heartbeats_ = 0;
  bool truncated_ = false;
  bool closed_ = false;
  std::string pending_;
};

}  // namespace space::api::native
