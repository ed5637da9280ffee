#include "guest_client/guest_call.hpp"

#include "base/socket.hpp"

namespace space::guest_client {

namespace {

Error interruption() {
  return Error(Code::unavailable, "the sandbox was frozen for a pause or a snapshot")
      .with("reason", "sandbox_frozen");
}

}  // namespace

bool is_interruption(const Error& error) { return error.has_reason("sandbox_frozen"); }

void CallGroup::cut(Cut why) {
  if (state == Cut::none) state = why;
  for (const int socket : sockets) ::shutdown(socket, SHUT_RDWR);
  idle.clear();
}

std::optional<Stream> CallGroup::take_idle() {
  while (!idle.empty()) {
    Stream stream = std::move(idle.back());
    idle.pop_back();
    if (is_quiet(stream.fd())) return stream;
  }
  return std::nullopt;
}

GuestCall::GuestCall(std::shared_ptr<CallGroup> group, Stream socket, Duration silence_limit)
    : group_(std::move(group)), channel_(std::move(socket)), silence_limit_(silence_limit) {
  Stream& stream = channel_.stream();
  stream.set_read_timeout(silence_limit);
  stream.set_write_timeout(silence_limit);
  // Close with a TCP reset. A socket that lingered after its close would keep the network namespace
  // of a dead sandbox alive.
  set_reset_on_close(stream.fd(), true);
  group_->sockets.insert(stream.fd());
  group_->brief.insert(stream.fd());
  group_->fragile.insert(stream.fd());
}

GuestCall::~GuestCall() {
  for (std::set<int>* calls : {&group_->sockets, &group_->brief, &group_->fragile})
    calls->erase(channel_.stream().fd());
  constexpr size_t kMaxIdle = 4;
  if (channel_.is_reusable() && group_->state == CallGroup::Cut::none && !group_->remote_hooks &&
      group_->idle.size() < kMaxIdle)
    group_->idle.push_back(std::move(channel_.stream()));
  group_->last_used = now();
  group_->call_ended.notify_all();
}

void GuestCall::mark_resumable() {
  if (group_->fragile.erase(channel_.stream().fd()) > 0 && group_->remote_hooks)
    group_->remote_hooks->mark_long_lived(true);
  if (group_->brief.erase(channel_.stream().fd()) > 0) group_->call_ended.notify_all();
}

void GuestCall::mark_long_lived() {
  if (group_->brief.erase(channel_.stream().fd()) == 0) return;
  if (group_->remote_hooks) group_->remote_hooks->mark_long_lived(false);
  group_->call_ended.notify_all();
}

void GuestCall::throw_if_cut() const {
  if (has_stopped()) throw Error(Code::unavailable, "the sandbox has stopped");
  if (group_->state == CallGroup::Cut::frozen) throw interruption();
}

Task<> GuestCall::open(std::string secret) {
  throw_if_cut();
  co_await explain_failure(
      connect(channel_.stream(), Address::of_ip(protocol::kGuestIp, protocol::kAgentPort)));
  channel_.queue(protocol::Hello{std::move(secret)});
}

Task<> GuestCall::explain_failure(Task<> work) {
  std::optional<Error> failure;
  try {
    co_return co_await std::move(work);
  } catch (const Error& error) {
    failure = error;
  }
  const bool is_silent = failure->code() == Code::deadline;
  if (group_->remote_hooks) group_->state = co_await group_->remote_hooks->ask_state(is_silent);
  throw_if_cut();
  if (!is_silent)
    throw Error(Code::unavailable, "lost contact with the sandbox: ", failure->what());
  group_->unreachable = true;
  throw Error(Code::unavailable, "the sandbox is unreachable: its agent has been silent for ",
              format_duration(silence_limit_))
      .with("reason", "agent_unreachable");
}

Task<protocol::Frame> GuestCall::receive() {
  std::optional<protocol::Frame> frame;
  co_await explain_failure(store_result(channel_.receive(), frame));
  group_->unreachable = false;
  const int64_t allowed = 10 + (std::chrono::steady_clock::now() - opened_at_) / 1s;
  if (frame->is<protocol::Heartbeat>() && ++heartbeats_ > allowed) {
    throw Error(Code::unavailable, "the sandbox sends heartbeats without end");
  }
  co_return *frame;
}

Task<protocol::Frame> GuestCall::next() {
  constexpr Duration kGuestAnswerTimeout = 10min;
  for (const Time give_up = now() + kGuestAnswerTimeout; now() < give_up;) {
    const protocol::Frame frame = co_await receive();
    if (!frame.is<protocol::Heartbeat>()) co_return frame;
  }
  throw Error(Code::deadline, "the sandbox took longer than ",
              format_duration(kGuestAnswerTimeout));
}

}  // namespace space::guest_client
