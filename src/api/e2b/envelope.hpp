// The framing of a Connect stream. Each message has one byte of flags, a four-byte big-endian
// length, and then that many bytes of JSON.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace space::api::e2b {

constexpr size_t kMaxConnectMessage = 4 * kMiB;

// Removes the first message from `pending` and returns it, or returns nullopt if it is incomplete.
inline std::optional<json::value> take_envelope(std::string& pending) {
  constexpr size_t kHead = 5;
  if (pending.size() < kHead) return std::nullopt;
  size_t length = 0;
  for (size_t i = 1; i < kHead; ++i) length = length << 8 | static_cast<uint8_t>(pending[i]);
  if (length > kMaxConnectMessage)
    throw Error(Code::too_large, "a message is larger than ", kMaxConnectMessage, " bytes");
  if (pending.size() < kHead + length) return std::nullopt;
  if (pending[0] != 0) throw Error(Code::invalid_argument, "compressed messages are not supported");
  json::value message = parse_json(std::string_view{pending}.substr(kHead, length), "the message");
  pending.erase(0, kHead + length);
  return message;
}

}  // namespace space::api::e2b
