#pragma once

#include <set>

#include "protocol/channel.hpp"

namespace space::guest_client {

// What the calls to one machine share between two freezes, which may outlive the machine.
struct CallGroup {
  enum class Cut : uint8_t { none, frozen, stopped };

  std::set<int> sockets;
  std::set<int> brief;    // Those of the calls that will end soon by themselves.
  std::set<int> fragile;  // And of those that cannot be taken up again.
  Notifier call_ended;
  Cut state = Cut::none;
  bool unreachable = false;  // The last wait for the agent ran out.
  Time last_used = now();

  // For a call that goes by way of another host, whose own line is the real one.
  struct RemoteHooks {
    std::function<Task<Cut>(bool is_silent)> ask_state;
    std::function<void(bool is_resumable)> mark_lasting;
  };
  std::optional<RemoteHooks> far;

  // Ends every call. Nothing else would tell them: the other end of the link simply goes quiet.
  void cut(Cut why);
};

// The call was ended to freeze the sandbox, which may well be running again in a moment.
bool is_interruption(const Error& error);

// One call to a guest's agent, which is not trusted: it may say anything, or nothing. Every wait
// has a limit, and every failure says whether the sandbox has stopped or its agent is silent.
class GuestCall {
 public:
  GuestCall(std::shared_ptr<CallGroup> group, Stream stream, Duration silence_limit);
  GuestCall(const GuestCall&) = delete;
  GuestCall& operator=(const GuestCall&) = delete;
  ~GuestCall();

  // The Hello is queued, and goes out with the request.
  Task<> open(std::string secret);

  template <class Message>
  Task<> send(const Message& message) {
    return explain_failure(channel_.send(message));
  }
  Task<> send_data(std::string_view bytes) { return explain_failure(channel_.send_data(bytes)); }

  // The next frame, which may be a Heartbeat. Valid until the next call.
  Task<protocol::Frame> receive();
  // The next that is not.
  Task<protocol::Frame> next();

  template <class Answer>
  Task<Answer> expect() {
    const protocol::Frame frame = co_await next();
    co_return frame.as<Answer>();
  }

  // For a request that is answered by Ok.
  template <class Request>
  Task<> ask(Request request) {
    co_await send(request);
    co_await expect<protocol::Ok>();
  }

  // Takes Items, at most `max_items`, and returns the End that follows them.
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
  // For a stream. A freeze waits a little for every other call to end.
  void mark_lasting();
  void mark_resumable();  // And lasting.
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
