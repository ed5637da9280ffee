#include "guest/output_log.hpp"

#include "support.hpp"

namespace space::guest {
namespace {

using protocol::Source;
using Bytes = std::vector<std::pair<Source, char>>;

void read_rest(OutputLog::Reader& reader, Bytes& into) {
  while (!reader.at_end()) {
    const protocol::Output output = reader.next();
    for (const char byte : output.data) into.emplace_back(output.source, byte);
  }
}

using Writes = std::vector<std::tuple<bool, std::string, bool>>;

TEST(OutputLog, AttachedReaderLosesNothingAndLateReaderGetsTheTail) {
  for_all([](const Writes& writes, uint8_t limit, uint8_t resume_at) {
    OutputLog log;
    Bytes written;
    Bytes followed;
    {
      OutputLog::Reader follower{log, 0};
      for (const auto& [is_error, data, keeps_up] : writes) {
        const Source source = is_error ? Source::err : Source::out;
        log.append(source, data);
        for (const char byte : data) written.emplace_back(source, byte);
        log.trim(limit);
        if (keeps_up) read_rest(follower, followed);
      }
      read_rest(follower, followed);
    }
    RC_ASSERT((followed == written));

    log.trim(limit);
    RC_ASSERT(log.memory() <= limit);
    OutputLog::Reader late{log, resume_at};
    const uint64_t start = late.offset();
    RC_ASSERT(start ==
              (resume_at >= log.begin() && resume_at <= written.size() ? resume_at : log.begin()));
    Bytes rest;
    read_rest(late, rest);
    RC_ASSERT(std::ranges::equal(rest, std::span{written}.subspan(start)));
  });
}

TEST(OutputLog, OnlyAnAttachedReaderAppliesBackpressure) {
  OutputLog log;
  for (int i = 0; i < 8; ++i) log.append(Source::out, std::string(OutputLog::kChunkBytes, 'x'));
  EXPECT_FALSE(log.is_ahead_of_readers());
  OutputLog::Reader reader{log, 0};
  EXPECT_TRUE(log.is_ahead_of_readers());
  while (!reader.at_end()) reader.next();
  EXPECT_FALSE(log.is_ahead_of_readers());
}

}  // namespace
}  // namespace space::guest
