// The format of a recording. It is a run of frames, so that many exchanges can be recorded at once,
// a crash loses only the last few, and recordings can be joined by putting one after another. An
// exchange is a head, any number of data frames, and an end. Without its end it does not count.
#pragma once

#include "base/fd.hpp"
#include "gateway/stored_headers.hpp"

namespace space::gateway {

enum class FrameKind : uint32_t {
  manifest = 0x31525053,  // "SPR1". Only a whole recording has it, at its start.
  head,
  data,
  end,
};

struct FrameHeader {
  FrameKind kind = FrameKind::data;
  uint32_t size = 0;      // Of the payload that follows.
  uint64_t exchange = 0;  // A random number, which the frames of one exchange share.
  uint64_t checksum = 0;  // Of the other fields and the payload.
};

// The payloads, in the encoding of protocol/codec.hpp. That of a `data` frame is a piece of a body.
struct ManifestFrame {
  int64_t bytes = 0;  // Of all the frames that follow.
};
struct HeadFrame {
  int64_t time_us = 0;
  std::string method;
  std::string url;
  int32_t status = 0;
  StoredHeaders headers;
};
struct EndFrame {
  std::string key;  // What a request must match to get this answer.
  int64_t body_bytes = 0;
  StoredHeaders trailers;
};

constexpr size_t kMaxFrameBytes = size_t{1} << 20;
constexpr int64_t kManifestBytes = sizeof(FrameHeader) + sizeof(ManifestFrame);

std::string make_frame(FrameKind kind, uint64_t exchange, std::string_view payload);

template <class Payload>
std::string make_frame_of(FrameKind kind, uint64_t exchange, const Payload& payload) {
  std::string bytes;
  protocol::encode_fields(bytes, payload);
  return make_frame(kind, exchange, bytes);
}

// These block. They return nullopt if the frame at `offset` is cut off or damaged.
std::optional<FrameHeader> read_frame_header(const Fd& file, int64_t offset);
std::optional<std::string> read_frame(const Fd& file, int64_t offset);

// How far a run of frames is intact, and how many exchanges end in that much.
struct IntactFrames {
  int64_t end = 0;
  int64_t exchanges = 0;
};
IntactFrames check_frames(const Fd& file, int64_t begin);  // Blocks.

// Returns an error that names a recording, and that `is_recording_error` recognises.
Error recording_error(const std::string& name, std::string_view problem);
inline bool is_recording_error(const Error& error) { return error.has_reason("recording_failed"); }

}  // namespace space::gateway
