#include "rpc/remote.hpp"

#include <poll.h>

#include "rpc/wire.hpp"

namespace space::rpc {

namespace {

constexpr Duration kConnectTimeout = 3s;
// How long an idle connection is kept. This is far shorter than the server's idle timeout.
constexpr Duration kMaxIdleTime = 20s;
constexpr size_t kMaxIdleConnections = 32;

}  // namespace

Task<std::unique_ptr<http::Client>> Remote::dial(std::string address) {
  auto client = co_await http::Client::connect_to("http://" + address);
  Stream& stream = client->stream();
  enable_tcp_keepalive(stream.fd());
  // Close with a TCP reset, so that an abandoned call is never delivered late and the server
  // cancels its handler at once.
  set_reset_on_close(stream.fd(), true);
  if (tls_) co_await tls_->connect(stream, name_);
  local_ip_ = Address::of_socket(stream.fd()).ip();
  co_return client;
}

Task<std::unique_ptr<http::Client>> Remote::connection() {
  std::erase_if(idle_, [](const Idle& idle) { return now() - idle.since > kMaxIdleTime; });
  while (!idle_.empty()) {
    auto client = std::move(idle_.back().client);
    idle_.pop_back();
    pollfd closed{client->stream().fd(), POLLIN};
    if (::poll(&closed, 1, 0) == 0) co_return client;
  }
  for (size_t tried = 1;; ++tried) {
    const size_t chosen = current_;
    try {
      co_return co_await with_deadline(kConnectTimeout, "connecting", dial(addresses_.at(chosen)));
    } catch (const Error&) {
      if (tried == addresses_.size()) throw;
      current_ = (chosen + 1) % addresses_.size();
    }
  }
}

SharedGuard Remote::register_socket(int socket) {
  const auto entry = sockets_->insert(socket);
  return make_shared_guard([sockets = sockets_, entry] { sockets->erase(entry); });
}

void Remote::try_next_address() {
  idle_.clear();
  current_ = (current_ + 1) % addresses_.size();
}

void Remote::cut() {
  idle_.clear();
  for (const int socket : *sockets_) ::shutdown(socket, SHUT_RDWR);
}

Task<Remote::Answer> Remote::send(const Message& message) {
  Answer answer{co_await connection()};
  const auto registration = register_socket(answer.client->stream().fd());
  http::Request request{
      .method = "POST", .target = '/' + message.name, .body = to_text(message.body)};
  if (term_) request.headers.add(kTermHeader, cat(*term_));
  answer.response = co_await answer.client->begin(std::move(request));
  if (answer.response.status != 101)
    answer.response.body = co_await answer.client->reader().read_body(kMaxMessageBytes);
  co_return answer;
}

Task<Remote::Answer> Remote::exchange(const Message& message) {
  std::optional<Answer> answer;
  const size_t chosen = current_;
  try {
    answer = co_await with_deadline(message.limit, "its answer", send(message));
  } catch (const Error& error) {
    if (chosen == current_) try_next_address();
    throw unreachable("cannot reach ", addresses_.at(chosen), ": ", error.what());
  }
  const http::Response& response = answer->response;
  if (response.status == 101) co_return std::move(*answer);
  if (answer->client->reader().keeps_alive() && idle_.size() < kMaxIdleConnections)
    idle_.push_back({std::move(answer->client), now()});
  if (response.status == 200) co_return std::move(*answer);
  if (response.status != kErrorStatus)
    throw unreachable(addresses_.at(chosen), " answered ", response.status);
  const auto thrown = from_json<RemoteError>(parse_json(response.body, "an error"));
  if (thrown.failure.code == Code::cancelled)
    throw unreachable(addresses_.at(chosen), " is stopping");
  throw thrown.failure.error().with_errno(thrown.system_errno);
}

Task<json::value> Remote::call(Message message) {
  const Answer answer = co_await exchange(message);
  co_return parse_json(answer.response.body, "a reply");
}

Task<Remote::Tunnel> Remote::open_tunnel(Message message) {
  const Answer answer = co_await exchange(message);
  if (!answer.client) throw Error(Code::internal, message.name, " opened no tunnel");
  answer.client->reader().give_back();
  const int socket = answer.client->stream().fd();
  co_return Tunnel{
      std::move(answer.client->stream()),
      parse_json(answer.response.headers.get(kGreetingHeader).value_or(""), "a greeting"),
      register_socket(socket)};
}

}  // namespace space::rpc
