#include "gateway/recording/journal.hpp"

#include "base/sparse.hpp"
#include "gateway/checksum.hpp"

namespace space::gateway {
namespace {

uint64_t checksum_of(const FrameHeader& header, std::string_view payload) {
  return Checksum::of(payload, header.exchange ^ (uint64_t{header.size} << 32 |
                                                  static_cast<uint32_t>(header.kind)));
}

}  // namespace

std::string make_frame(FrameKind kind, uint64_t exchange, std::string_view payload) {
  FrameHeader header{kind, static_cast<uint32_t>(payload.size()), exchange};
  header.checksum = checksum_of(header, payload);
  return cat(std::string_view{reinterpret_cast<const char*>(&header), sizeof(header)}, payload);
}

std::optional<FrameHeader> read_frame_header(const Fd& file, int64_t offset) {
  FrameHeader header;
  if (check(::pread(file.get(), &header, sizeof(header), offset), "read a recording") !=
          sizeof(header) ||
      header.size > kMaxFrameBytes)
    return std::nullopt;
  return header;
}

std::optional<std::string> read_frame(const Fd& file, int64_t offset) {
  const std::optional<FrameHeader> header = read_frame_header(file, offset);
  if (!header) return std::nullopt;
  std::string payload = read_up_to(file, offset + int64_t{sizeof(FrameHeader)}, header->size);
  if (payload.size() != header->size || checksum_of(*header, payload) != header->checksum)
    return std::nullopt;
  return payload;
}

IntactFrames check_frames(const Fd& file, int64_t begin) {
  IntactFrames intact{begin};
  while (const auto payload = read_frame(file, intact.end)) {
    if (read_frame_header(file, intact.end).value().kind == FrameKind::end) ++intact.exchanges;
    intact.end += static_cast<int64_t>(sizeof(FrameHeader) + payload->size());
  }
  return intact;
}

Error recording_error(const std::string& name, std::string_view problem) {
  return Error(Code::failed_precondition, "the recording ", name, ' ', problem)
      .with("reason", "recording_failed");
}

}  // namespace space::gateway
