#pragma once

#include <set>

#include "protocol/channel.hpp"

namespace space::guest_client {

// The open calls to one machine's agent, tracked together so that a freeze or a stop can close them
// all. A machine gets a new group after each freeze. A group may outlive its machine.
struct CallGroup {
  // Why the group's calls were closed, if they were.
  enum class Cut : uint8_t { none, frozen, stopped };

  std::set<int> sockets;
  // The sockets of the calls that are expected to end soon. A freeze waits briefly for them.
  std::set<int> brief;
  // The sockets of the calls that their callers could not resume after an interruption.
  std::set<int> fragile;
  // Connections whose call has ended. Opening one costs a guest more than most calls do.
  std::vector<Stream> idle;
  Notifier call_ended;
  Cut state = Cut::none;
  bool unreachable = false;  // The last wait for the agent timed out.
  Time last_used = now();

  // Set for a call that is tunnelled to a machine on another host. The machine's node has its real
  // group, and these callbacks query and update it.
  struct RemoteHooks {
    std::function<Task<Cut>(bool is_silent)> ask_state;
    std::function<void(bool is_resumable)> mark_long_lived;
  };
  std::optional<RemoteHooks> remote_hooks;

  // Shuts down the socket of every call. The callers would not notice otherwise, because a frozen
  // or killed guest just stops sending.
  void cut(Cut why);
  // Returns an idle connection that the guest has not closed meanwhile, if there is one.
  std::optional<Stream> take_idle();
};

// Returns true if the call failed because its sandbox was frozen. The sandbox may be running again
// in a moment, so a retry can succeed.
bool is_interruption(const Error& error);

// One call to a guest's agent. The agent is not trusted: it may send anything, or nothing. So
// every wait has a timeout, and the error for a broken call gives the cause: the sandbox was frozen
// or stopped, its agent is silent, or contact was lost.
class GuestCall {
 public:
  GuestCall(std::shared_ptr<CallGroup> group, Stream stream, Duration silence_limit);
  GuestCall(const GuestCall&) = delete;
  GuestCall& operator=(const GuestCall&) = delete;
  ~GuestCall();

  // Connects a new socket to the agent. The Hello message, which carries `secret`, is only queued,
  // and is sent together with the first request.
  Task<> open(std::string secret);

  template <class Message>
  Task<> send(const Message& message) {
    return explain_failure(channel_.send(message));
  }
  Task<> send_data(std::string_view bytes) { return explain_failure(channel_.send_data(bytes)); }

  // Returns the next frame, which may be a Heartbeat. The frame is valid until the next read.
  Task<protocol::Frame> receive();
  // Returns the next frame that is not a Heartbeat.
  Task<protocol::Frame> next();

  template <class Answer>
  Task<Answer> expect() {
    const protocol::Frame frame = co_await next();
    co_return frame.as<Answer>();
  }

  // Sends a request, and waits for the agent to answer Ok.
  template <class Request>
  Task<> ask(Request request) {
    co_await send(request);
    co_await expect<protocol::Ok>();
  }

  // Appends Item messages to `items` until an End message arrives, and returns that End. Throws if
  // the agent sends more than `max_items` items, or too many bytes.
  template <class End, class Item>
  Task<End> collect(std::vector<Item>& items, size_t max_items) {
    constexpr size_t kMaxBytes = size_t{48} << 20;
    for (size_t bytes = 0; items.size() <= max_items && bytes <= kMaxBytes;) {
      const protocol::Frame frame = co_await next();
      if (!frame.is<Item>()) co_return frame.as<End>();
      bytes += frame.payload.size();
      items.push_back(frame.as<Item>());
    }
    throw Error(Code::unavailable, "the sandbox's answer is too long");
  }

  protocol::Channel& channel() { return channel_; }
  const std::shared_ptr<CallGroup>& group() const { return group_; }
  bool has_stopped() const { return group_->state == CallGroup::Cut::stopped; }
  // Marks the call as a long-lived stream. A freeze waits briefly only for calls without this mark.
  void mark_long_lived();
  // Marks the call as long-lived, and as one that its caller can resume after an interruption.
  void mark_resumable();
  // Throws if the sandbox has been frozen or stopped.
  void throw_if_cut() const;

 private:
  Task<> explain_failure(Task<> work);

  std::shared_ptr<CallGroup> group_;
  protocol::Channel channel_;
  Duration silence_limit_;
  std::chrono::steady_clock::time_point opened_at_ = std::chrono::steady_clock::now();
  int64_t heartbeats_ = 0;
};

}  // namespace space::guest_client
