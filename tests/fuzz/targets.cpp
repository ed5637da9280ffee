// A libFuzzer target for each of our parsers; SPACE_FUZZ_TARGET chooses one. A parser may reject
// its input by throwing Error. Any other exception, or a failed promise() check, is a bug.
#include <sys/mman.h>

#include <cstdlib>
#include <iostream>

#include "api/e2b/envelope.hpp"
#include "base/crypto.hpp"
#include "erofs/layer.hpp"
#include "gateway/dns_message.hpp"
#include "gateway/protocol_sniff.hpp"
#include "gateway/relay/http_relay.hpp"
#include "http/body.hpp"
#include "http/reader.hpp"
#include "model/network_policy.hpp"
#include "model/recipe.hpp"
#include "model/words.hpp"
#include "node/storage/snapshot_folder.hpp"
#include "protocol/channel.hpp"
#include "tar/patterns.hpp"
#include "tar/tar.hpp"

namespace space {
namespace {

void promise(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "broken promise: " << what << '\n';
  std::abort();
}

// Fails if `work` throws an Error. Use it to re-parse data that a parser has already accepted.
void must_accept(const char* what, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
    promise(false, what);
  }
}

Stream stream_of(std::string_view input) {
  std::array<int, 2> ends{};
  check(::pipe(ends.data()), "make a pipe");
  Fd read_end{ends[0]};
  write_all(Fd{ends[1]}.get(), input);
  return Stream{std::move(read_end)};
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
  Channel channel{stream_of(input)};
  run_loop([&](const Executor&) {
    return read_frames<Hello, Ok, Failure, Heartbeat, Identity, Sync, Attach, Attached, Output,
                       Exited, Control, OpenInput, Data, ListProcesses, ProcessInfo, Dial,
                       PrepareFreeze, SetClock, MergeIntoParent, Stat, FileEntry, List, ReadFile,
                       WriteFile, Proceed, MakeFolder, Remove, Rename, Watch, FileEvent,
                       TrackChanges, ListChanges, ChangedFile, Tracking, Survey, PollWatch,
                       SetOwnership, StopContainers, AwaitContainers, protocol::RestartedContainer>(
        channel);
  });
}

std::string read_envelopes(std::string_view input, size_t piece) {
  std::string pending;
  std::string seen;
  for (size_t at = 0; at < input.size(); at += piece) {
    pending += input.substr(at, piece);
    while (const auto message = api::e2b::take_envelope(pending)) seen += to_text(*message) + '\n';
  }
  return seen + pending;
}

void envelopes(std::string_view input) {
  const std::string whole = read_envelopes(input, input.size());
  must_accept("the same messages in pieces", [&] {
    promise(read_envelopes(input, 7) == whole, "messages mean the same however they are cut");
  });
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

// Fuzzes the multipart parser. The input's first line is the content type.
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
  const std::string name = gateway::ProtocolSniff::of(input, tls).server_name;
  promise(is_alphanumeric_or(name, "._-") && name == to_lower(name), "a server name is plain");
}

void dns(std::string_view input) {
  const auto message = gateway::DnsMessage::parse(input);
  if (!message) return;
  const std::string answer = message->reply(message->result(), message->records()).datagram();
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

std::optional<http::Request> read_head(std::string_view input) {
  Stream stream = stream_of(input);
  http::Reader reader{stream};
  std::optional<std::optional<http::Request>> head;
  run_loop([&](const Executor&) { return store_result(reader.read_request(), head); });
  return head.value_or(std::nullopt);
}

// Returns the path as the most lenient upstream server would resolve it.
std::string resolved(std::string_view target) {
  std::string path = http::percent_decode(http::percent_decode(target.substr(0, target.find('?'))));
  std::ranges::replace(path, '\\', '/');
  return (fs::path{path} / "").lexically_normal();
}

// Fuzzes the handling of an HTTP request head, in both the gateway and the API.
void request(std::string_view input) {
  const std::optional<http::Request> head = read_head(input);
  if (!head) return;
  bool is_own_port = false;
  if (const auto host = gateway::host_of(*head, 443, is_own_port)) {
    must_accept("a request that we pass on", [&] {
      const std::string sent = http::request_head(*head);
      const auto heard = read_head(sent);
      promise(heard && http::request_head(*heard) == sent, "the site reads what we have read");
    });
    promise(is_alphanumeric_or(*host, "._-") && *host == to_lower(*host), "a host is plain");
  }
  if (CredentialRule{.path_prefix = "/v1", .methods = {"GET"}}.matches("GET", head->target))
    promise(resolved(head->target).starts_with("/v1/"), "a secret stays within its prefix");
  if (const auto range = http::range_of(head->headers.get("range").value_or(""), 100))
    promise(range->first < range->second && range->second <= 100, "a range lies in its file");
  for (const auto& [name, value] : http::Target::parse(head->target).query)
    promise(http::percent_decode(http::percent_encode(value)) == value, "a value survives a query");
}

// Fuzzes path handling. The input's first line is a name in an archive, and the rest is a
// .dockerignore file.
void paths(std::string_view input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  const std::string name = tar::clean_name(line);
  promise(!name.starts_with('/') && cat('/', name, '/').find("/../") == std::string::npos,
          "a name stays within its root");
  const tar::DockerIgnore ignored{input.substr(line.size())};
  if (ignored.covers(name) && !ignored.has_exceptions())
    promise(ignored.covers(name + "/x"), "what is in an ignored folder is ignored");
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

// Fuzzes the snapshot manifest. The checksum is corrected first, because anyone who can write to
// the blob store could do the same.
void manifest(std::string_view input) {
  json::value value = parse_json(input, "it");
  if (value.is_object()) value.get_object().emplace("checksum", sha256_hex(to_text(value)));
  const node::Manifest parsed = node::Manifest::parse(to_text(value));
  for (const node::Part& part : parsed.parts) {
    const fs::path file = (fs::path{"/folder"} / part.name).lexically_normal();
    promise(file.parent_path() == "/folder" && file.has_filename(), "a part lies in its folder");
    promise(part.object.find('/') == std::string::npos, "an object lies in its folder");
  }
  for (const auto& [name, pin] : parsed.origin.kit)
    promise((name + pin).find('/') == std::string::npos, "a pin lies in its folder");
}

// Applies a tar layer twice, so that it also meets its own files in the image below. A damaged
// image gives Code::internal, which fails the run.
void layer(std::string_view input) {
  const Fd image{check(::memfd_create("image", MFD_CLOEXEC), "make a file")};
  const auto admit = [](tar::Entry entry) {
    if (archive_entry_size(entry) > kMiB) throw Error(Code::too_large, "it is too large");
  };
  for (int round = 0; round < 2; ++round) {
    tar::Reader reader{[rest = input]() mutable { return std::exchange(rest, {}); }};
    erofs::apply_layer(image, reader, admit);
  }
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{{"frames", frames},
                                                   {"envelopes", envelopes},
                                                   {"multipart", multipart},
                                                   {"client-hello", client_hello},
                                                   {"dns", dns},
                                                   {"policy", policy},
                                                   {"request", request},
                                                   {"paths", paths},
                                                   {"dockerfile", dockerfile},
                                                   {"layer", layer},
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
