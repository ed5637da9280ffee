#pragma once

#include <functional>
#include <map>

#include "base/async.hpp"
#include "base/json.hpp"

namespace space::rpc {

// Remote procedure calls between the control plane and the nodes. A request is a struct with a
// BOOST_DESCRIBE_STRUCT, a `kName` and a `Reply` type. It is encoded as JSON even within one
// process, so that a single machine and a cluster run the same code. For compatibility between
// versions, fields may be added, but a name is never reused.

// The reply of a call that returns nothing.
struct Done {};
BOOST_DESCRIBE_STRUCT(Done, (), ())

// The timeout of a call whose request type does not define `kTimeout`.
constexpr Duration kDefaultTimeout = 30s;

// A request that has been encoded as JSON.
struct Message {
  std::string name;
  json::value body;
  Duration limit = kDefaultTimeout;

  template <class Request>
  static Message of(const Request& request) {
    Message message{Request::kName, to_json(request)};
    if constexpr (requires { Request::kTimeout; }) message.limit = Request::kTimeout;
    return message;
  }
};

template <class Reply>
Task<Reply> read_reply(Task<json::value> call) {
  co_return from_json<Reply>(co_await std::move(call));
}

// Returns the error for a peer that did not reply. The call may or may not have been executed.
template <class... Parts>
Error unreachable(const Parts&... why) {
  return Error(Code::unavailable, why...).with("reason", "node_unreachable");
}

// Something that can be called: a Table in this process, or a Remote on another host.
class Peer {
 public:
  virtual ~Peer() = default;

  // Returns the reply, or throws the error that the handler threw. A Remote throws `unreachable` if
  // it gets neither. Cancelling the call cancels the handler.
  virtual Task<json::value> call(Message message) = 0;

  template <class Request>
  Task<typename Request::Reply> ask(const Request& request) {
    return read_reply<typename Request::Reply>(call(Message::of(request)));
  }
};

// Maps the names of calls to their handlers.
class Table : public Peer {
 public:
  // Registers a handler. `serve` takes the Request and the caller's name. It returns a Task of the
  // Reply, or Task<> if the Reply is Done.
  template <class Request, class Serve>
  void add(Serve serve) {
    handlers_[Request::kName] = [serve](const json::value& body, const std::string& caller) {
      return write_reply(serve(from_json<Request>(body), caller));
    };
  }

  // Registers one handler for several request types. `serve` is not given the caller's name.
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
