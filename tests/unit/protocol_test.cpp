#include "protocol/channel.hpp"
#include "support.hpp"

namespace space::protocol {
namespace {

template <class Message>
std::string bytes_of(const Message& message) {
  std::string bytes;
  encode_fields(bytes, message);
  return bytes;
}

TEST(Codec, RoundTrips) {
  for_all([](const std::string& id, const std::vector<std::string>& argv, uint64_t offset,
             bool starts) {
    Attach sent{.process_id = id, .offset = offset};
    if (starts) sent.spec = ProcessSpec{.argv = argv, .env = {{id, id}}};
    const auto got = decode_fields<Attach>(bytes_of(sent));
    RC_ASSERT(got.process_id == id && got.offset == offset && got.spec.has_value() == starts);
    if (got.spec) RC_ASSERT(got.spec->argv == argv && got.spec->env.at(0).value == id);
  });
}

// Guests that are already running use this encoding, so a change would make them unreachable.
TEST(Codec, WireFormatIsStable) {
  std::string bytes;
  append_frame(bytes, Failure{2, "no"});
  EXPECT_EQ(to_hex(bytes), "0a0000000302000000020000006e6f");
}

TEST(Codec, OlderAndNewerPeersUnderstandEachOther) {
  struct Older {
    int32_t pid;
  };
  EXPECT_EQ(decode_fields<Older>(bytes_of(Attached{7, 9})).pid, 7);
  const auto newer = decode_fields<Attached>(bytes_of(Older{7}));
  EXPECT_EQ(newer.pid, 7);
  EXPECT_EQ(newer.offset, 0);
}

TEST(Codec, DamagedBytesDecodeOrAreRefused) {
  const std::string whole = bytes_of(Attach{"id", ProcessSpec{{"a", "b"}, {{"c", "d"}}, "e"}, 1});
  for_all([&](uint8_t place, char byte, uint8_t cut) {
    std::string damaged = whole;
    damaged[place % whole.size()] = byte;
    damaged.resize(whole.size() - cut % whole.size());
    try {
      RC_ASSERT(decode_fields<Attach>(damaged).process_id.size() < whole.size());
    } catch (const Error& error) {
      RC_ASSERT(error.code() == Code::unavailable);
    }
  });
}

Task<> write_in_pieces(Stream& stream, std::string_view bytes, size_t piece) {
  for (size_t at = 0; at < bytes.size(); at += piece) {
    co_await stream.write(bytes.substr(at, piece));
    co_await yield();
  }
  co_await sleep_forever();
}

Task<> read_outputs(Channel& channel, size_t count, std::vector<std::string>& got) {
  while (got.size() < count) {
    const auto output = co_await channel.expect<Output>();
    got.emplace_back(output.data);
  }
}

TEST(Channel, FramesSurviveAnySplitting) {
  for_all([](const std::vector<std::string>& sent, uint8_t piece) {
    std::string bytes;
    for (const std::string& data : sent) append_frame(bytes, Output{Source::out, data});
    std::vector<std::string> got;
    run([&]() -> Task<> {
      auto [writer, reader] = socket_pair();
      Channel channel{std::move(reader)};
      co_await race(write_in_pieces(writer, bytes, piece + 1),
                    read_outputs(channel, sent.size(), got));
    });
    RC_ASSERT(got == sent);
  });
}

Error error_on_receiving(const std::string& bytes) {
  return error_of([&] {
    run([&]() -> Task<> {
      auto [writer, reader] = socket_pair();
      co_await writer.write(bytes);
      writer.shutdown_write();
      co_await Channel{std::move(reader)}.expect<Ok>();
    });
  });
}

TEST(Channel, RejectsOversizedTruncatedOrUnexpectedFrames) {
  EXPECT_THAT(error_on_receiving("\xff\xff\xff\xff\x02").what(),
              testing::HasSubstr("over the limit"));
  EXPECT_THAT(error_on_receiving({"\x09\0\0\0\x02x", 6}).what(), testing::HasSubstr("closed"));
  EXPECT_THAT(error_on_receiving({"\0\0\0\0\x63", 5}).what(), testing::HasSubstr("out of place"));
}

}  // namespace
}  // namespace space::protocol
