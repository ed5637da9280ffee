#include "gateway/ring_file.hpp"

#include "base/sparse.hpp"
#include "gateway/checksum.hpp"
#include "protocol/codec.hpp"

namespace space::gateway {
namespace {

struct Slot {
  int64_t number = 0;
  uint64_t checksum = 0;
  std::string_view record;
};

}  // namespace

std::map<int64_t, std::string> RingFile::open(Fd file) {
  file_ = std::move(file);
  std::map<int64_t, std::string> records;
  const std::string all =
      read_up_to(file_, 0, std::min<size_t>(size_of(file_), slots_ * slot_bytes_));
  for (size_t at = 0; at < all.size(); at += slot_bytes_) {
    try {
      const auto slot =
          protocol::decode_fields<Slot>(std::string_view{all}.substr(at, slot_bytes_));
      if (slot.checksum == Checksum::of(slot.record, slot.number))
        records[slot.number] = slot.record;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a power cut has torn it.
    }
  }
  return records;
}

void RingFile::put(int64_t number, std::string_view record) const {
  std::string bytes;
  protocol::encode_fields(bytes, Slot{number, Checksum::of(record, number), record});
  if (!file_ || bytes.size() > slot_bytes_) return;
  const auto offset = static_cast<off_t>(number % slots_ * slot_bytes_);
  [[maybe_unused]] const ssize_t written =
      ::pwrite(file_.get(), bytes.data(), bytes.size(), offset);
}

}  // namespace space::gateway
