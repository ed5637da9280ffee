// A libFuzzer target for each parser of ours; SPACE_FUZZ_TARGET chooses one. A parser may refuse
// its input with an Error. Any other exception, and any broken promise below, is a finding.
#include <cstdlib>
#include <iostream>

#include "api/e2b/envelope.hpp"
#include "base/crypto.hpp"
#include "gateway/dns_message.hpp"
#include "gateway/opening.hpp"
#include "http/body.hpp"
#include "model/network_policy.hpp"
#include "model/recipe.hpp"
#include "model/words.hpp"
#include "protocol/channel.hpp"
#include "worker/snapshot_folder.hpp"

namespace space {
namespace {

void promise(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "broken promise: " << what << '\n';
  std::abort();
}

// For a second look at what has been accepted once.
void must_accept(const char* what, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
    promise(false, what);
  }
}

template <class Message>
void reencode(const protocol::Frame& frame) {
  if (!frame.is<Message>()) return;
  std::string once;
  std::string twice;
  protocol::encode_fields(once, frame.as<Message>());
  must_accept("our own message",
              [&] { protocol::encode_fields(twice, protocol::decode_fields<Message>(once)); });
  promise(once == twice, "a message survives being written and read");
}

template <class... Messages>
Task<> read_frames(protocol::Channel& channel) {
  for (;;) {
    const protocol::Frame frame = co_await channel.receive();
    (reencode<Messages>(frame), ...);
    (void)frame.unexpected();
  }
}

void frames(std::string_view input) {
  using namespace protocol;  // NOLINT(google-build-using-namespace)
  std::array<int, 2> ends{};
  check(::pipe(ends.data()), "make a pipe");
  Fd read_end{ends[0]};
  write_all(Fd{ends[1]}.get(), input);
  Channel channel{Stream{std::move(read_end)}};
  run_loop([&](const Executor&) {
    return read_frames<Hello, Ok, Failure, Heartbeat, Identity, Sync, Attach, Attached, Output,
                       Exited, Control, OpenInput, Data, ListProcesses, ProcessInfo, Dial,
                       HoldOutput, SetClock, AskIfIdle, Idleness, Stat, FileEntry, List, ReadFile,
                       WriteFile, Proceed, MakeFolder, Remove, Rename, Watch, FileEvent,
                       TrackChanges, ListChanges, ChangedFile, Tracking, Survey, PollWatch,
                       SetOwnership>(channel);
  });
}

void envelopes(std::string_view input) {
  std::string pending;
  for (size_t at = 0; at < input.size(); at += 7) {
    pending += input.substr(at, 7);
    while (const auto message = api::e2b::take_envelope(pending)) (void)to_text(*message);
  }
}

Task<std::string_view> next_piece(std::string_view& rest, size_t size) {
  co_return protocol::take(rest, std::min(size, rest.size()));
}

Task<> read_parts(std::string_view body, std::string_view type, size_t piece, std::string& seen) {
  http::Multipart parts{[&] { return next_piece(body, piece); }, type};
  while (const auto part = co_await parts.next()) {
    seen += cat('<', part->name, '|', part->filename, '>');
    for (std::string_view bytes; !(bytes = co_await parts.read()).empty();) seen += bytes;
  }
}

// The first line is the content type.
void multipart(std::string_view input) {
  const std::string_view type = input.substr(0, input.find('\n'));
  const std::string_view body = input.substr(std::min(type.size() + 1, input.size()));
  std::string whole;
  std::string in_pieces;
  run_loop([&](const Executor&) { return read_parts(body, type, body.size(), whole); });
  must_accept("the same body in pieces", [&] {
    run_loop([&](const Executor&) { return read_parts(body, type, 5, in_pieces); });
  });
  promise(whole == in_pieces, "a body means the same however it is cut");
}

void client_hello(std::string_view input) {
  static const http::Tls tls;
  const std::string name = gateway::Opening::of(input, tls).server_name;
  promise(is_alphanumeric_or(name, "._-") && name == to_lower(name), "a server name is plain");
}

void dns(std::string_view input) {
  const auto message = gateway::DnsMessage::parse(input);
  if (!message) return;
  const std::string answer = message->reply(message->result(), message->records()).bytes();
  const auto reread = gateway::DnsMessage::parse(answer);
  promise(reread && reread->name() == message->name(),
          "our reply can be read, and is to the question");
  promise(answer.size() <= 512, "our reply fits a plain UDP message");
}

void policy(std::string_view input) {
  const json::value document = NetworkPolicy::of(parse_json(input, "it")).document();
  must_accept("a stored policy", [&] {
    const NetworkPolicy stored = NetworkPolicy::of(document);
    promise(stored.document() == document, "a stored policy means the same");
    for (const CredentialRule& rule : stored.credential_rules)
      promise(!rule.matches("GET", rule.path_prefix + "/../x") || rule.path_prefix.size() < 2,
              "no path climbs out of a prefix");
  });
}

void dockerfile(std::string_view input) {
  const Environment variables{{"A", "a b"}, {"EMPTY", ""}};
  for (const Stage& stage : parse_dockerfile(input, variables, "", "context")) {
    for (const Instruction& step : stage.instructions) {
      for (const std::string& word : step.words) {
        promise(expand(literal(word), variables) == word, "a literal expands to itself");
        (void)expand(word, variables);
      }
    }
  }
}

// With the checksum made right, since a blob store's owner could do that too.
void manifest(std::string_view input) {
  json::value value = parse_json(input, "it");
  if (value.is_object()) value.get_object().emplace("checksum", sha256_hex(to_text(value)));
  const worker::Manifest parsed = worker::Manifest::parse(to_text(value));
  for (const worker::Part& part : parsed.parts) {
    const fs::path file = (fs::path{"/folder"} / part.name).lexically_normal();
    promise(file.parent_path() == "/folder" && file.has_filename(), "a part lies in its folder");
    promise(part.object.find('/') == std::string::npos, "an object lies in its folder");
  }
  for (const auto& [name, pin] : parsed.origin.kit)
    promise((name + pin).find('/') == std::string::npos, "a pin lies in its folder");
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{{"frames", frames},
                                                   {"envelopes", envelopes},
                                                   {"multipart", multipart},
                                                   {"client-hello", client_hello},
                                                   {"dns", dns},
                                                   {"policy", policy},
                                                   {"dockerfile", dockerfile},
                                                   {"manifest", manifest}};
  const char* name = std::getenv("SPACE_FUZZ_TARGET");
  return targets.at(name == nullptr ? "" : name);
}

}  // namespace
}  // namespace space

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const space::Target target = space::chosen_target();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const space::Error& error) {
    space::promise(error.code() != space::Code::internal, error.what());
  }
  return 0;
}
