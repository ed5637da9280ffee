#include "protocol/channel.hpp"

namespace space::protocol {
namespace {

// Maps the errno in a guest's Failure to the error code that the API reports.
Code code_for(int error_number) {
  switch (error_number) {
    case ENOENT:
    case ESRCH:
      return Code::not_found;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::forbidden;
    case EEXIST:
      return Code::conflict;
    case EINVAL:
    case EUSERS:  // The agent reports an unknown user name with this errno.
    case ENAMETOOLONG:
    case ENOEXEC:
    case E2BIG:
      return Code::invalid_argument;
    case ENOSPC:
    case EDQUOT:
    case EISDIR:
    case ENOTDIR:
    case ENOTEMPTY:
    case EXDEV:
    case ELOOP:
    case ENOSYS:
    case EBUSY:
    case ETXTBSY:
    case EFBIG:
    case EBADF:
    case EMFILE:
    case ECONNREFUSED:
      return Code::failed_precondition;
    case EAGAIN:
      return Code::rate_limited;
    default:
      // Never Code::internal, because an error inside a guest is not the server's fault.
      return Code::unavailable;
  }
}

}  // namespace

Error Frame::unexpected() const {
  if (!is<Failure>())
    return Error(Code::unavailable, "a message of type ", type, " is out of place");
  constexpr size_t kMaxMessageLength = 8192;
  const auto failure = decode_fields<Failure>(payload);
  return Error(code_for(failure.error_number), failure.message.substr(0, kMaxMessageLength))
      .with_errno(failure.error_number);
}

Task<> Channel::flush() {
  co_await stream_.write(outgoing_);
  outgoing_.clear();
}

Task<> Channel::flush_with(size_t last_frame, std::string_view bytes) {
  // The last frame was encoded with an empty last field. Patch the frame's length and that field's
  // length so that both include `bytes`.
  const auto field = static_cast<uint32_t>(bytes.size());
  const auto frame =
      static_cast<uint32_t>(outgoing_.size() - last_frame - kFrameHeaderBytes + field);
  std::memcpy(outgoing_.data() + last_frame, &frame, sizeof(frame));
  std::memcpy(outgoing_.data() + outgoing_.size() - sizeof(field), &field, sizeof(field));
  co_await stream_.write(outgoing_, bytes);
  outgoing_.clear();
}

bool Channel::is_reusable() const {
  std::string ready;
  append_frame(ready, Ready{});
  return outgoing_.empty() && incoming_.data() == ready;
}

void Channel::shrink() {
  outgoing_.shrink_to_fit();
  if (incoming_.data().empty()) std::exchange(incoming_, {});
}

Stream& Channel::raw() {
  incoming_.give_back(stream_);
  return stream_;
}

Task<Frame> Channel::receive(size_t max_payload_bytes) {
  for (;;) {
    std::string_view data = incoming_.data();
    size_t wanted = kFrameHeaderBytes;
    if (data.size() >= wanted) {
      const auto length = decode<uint32_t>(data);
      const auto type = decode<uint8_t>(data);
      if (length > max_payload_bytes) {
        throw Error(Code::unavailable, "a message of ", length, " bytes is over the limit");
      }
      wanted += length;
      if (data.size() >= length) {
        incoming_.consume(wanted);
        co_return Frame{type, data.substr(0, length)};
      }
    }
    if (!co_await incoming_.fill(stream_, wanted)) {
      throw Error(Code::unavailable, "the connection was closed");
    }
  }
}

Task<> report_failure(Channel& channel, Task<> work) {
  Failure failure;
  try {
    co_return co_await std::move(work);
  } catch (...) {
    const Error error = Error::from();
    failure = {error.system_errno(), error.what()};
  }
  try {
    co_await channel.send(failure);
    // Closing a socket with unread input sends a TCP reset, which could make the peer lose the
    // Failure. So read until the peer closes.
    co_await finishes_within(30s, discard_input(channel.stream()));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the peer has disconnected.
  }
}

}  // namespace space::protocol
