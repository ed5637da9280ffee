#pragma once

#include <functional>
#include <map>

#include "base/async.hpp"
#include "base/json.hpp"

namespace space::rpc {

// Calls between the parts of a server, which may be on different hosts. A request is a described
// struct with a `kName` and a `Reply`, and travels as JSON even within one process, so that one
// machine and a cluster run the same code. Fields may be added, and a name is never reused.

struct Done {};
BOOST_DESCRIBE_STRUCT(Done, (), ())

// How long a call may take, unless its request has a `kLimit`.
constexpr Duration kDefaultTimeout = 30s;

struct Message {
  std::string name;
  json::value body;
  Duration limit = kDefaultTimeout;

  template <class Request>
  static Message of(const Request& request) {
    Message message{Request::kName, to_json(request)};
    if constexpr (requires { Request::kLimit; }) message.limit = Request::kLimit;
    return message;
  }
};

template <class Reply>
Task<Reply> read_reply(Task<json::value> call) {
  co_return from_json<Reply>(co_await std::move(call));
}

// The call may or may not have been carried out.
template <class... Parts>
Error unreachable(const Parts&... why) {
  return Error(Code::unavailable, why...).with("reason", "node_unreachable");
}

class Peer {
 public:
  virtual ~Peer() = default;

  // Throws what the other side threw. To cancel it cancels the work there.
  virtual Task<json::value> call(Message message) = 0;

  template <class Request>
  Task<typename Request::Reply> ask(const Request& request) {
    return read_reply<typename Request::Reply>(call(Message::of(request)));
  }
};

// What one side can be asked.
class Table : public Peer {
 public:
  // `serve` takes a Request and the name of the caller, and returns a task of its Reply, or of
  // nothing if that is Done.
  template <class Request, class Serve>
  void add(Serve serve) {
    handlers_[Request::kName] = [serve](const json::value& body, const std::string& caller) {
      return write_reply(serve(from_json<Request>(body), caller));
    };
  }

  // For those that are answered alike whoever calls.
  template <class... Requests, class Serve>
  void add_all(Serve serve) {
    (add<Requests>(
         [serve](Requests request, const std::string&) { return serve(std::move(request)); }),
     ...);
  }

  Task<json::value> call(Message message) override {
    return dispatch(message.name, message.body, {});
  }

  Task<json::value> dispatch(const std::string& name, const json::value& body,
                             const std::string& caller) const {
    const auto found = handlers_.find(name);
    if (found == handlers_.end())
      throw Error(Code::failed_precondition, "this server does not know the call ", quote(name),
                  ": upgrade it");
    return found->second(body, caller);
  }

 private:
  template <class Reply>
  static Task<json::value> write_reply(Task<Reply> work) {
    if constexpr (std::is_void_v<Reply>) {
      co_await std::move(work);
      co_return json::object{};
    } else {
      co_return to_json(co_await std::move(work));
    }
  }

  std::map<std::string, std::function<Task<json::value>(const json::value&, const std::string&)>>
      handlers_;
};

}  // namespace space::rpc
