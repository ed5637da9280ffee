// `space port-forward`: relays connections from a local TCP port to a port in a sandbox.
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"

namespace space::cli {
namespace {

using http::WebSocket;

constexpr size_t kMaxConnections = 256;

struct PortForwardOptions {
  std::string sandbox;
  std::string ports;  // "PORT" or "LOCAL:PORT"
};

Task<> to_guest(Stream& local, WebSocket& socket) {
  try {
    ReadBuffer buffer;
    while (co_await buffer.fill(local)) {
      co_await socket.send(buffer.data(), WebSocket::Kind::binary);
      buffer.consume(buffer.data().size());
    }
    co_await socket.send(R"({"type":"close_stdin"})");
  } catch (const Error& error) {
    // If the connection is closed in this direction, the guest's output may still have to be
    // relayed.
    if (error.code() != Code::unavailable) throw;
  }
  co_await sleep_forever();
}

std::string type_of(const WebSocket::Message& message) {
  const json::value frame = parse_json(message.data, "a frame");
  if (text_at(frame, "type") == "error") throw Error(Code::bad_upstream, text_at(frame, "message"));
  return text_at(frame, "type");
}

Task<> from_guest(WebSocket& socket, Stream& local) {
  bool complete = false;
  while (const auto message = co_await socket.read()) {
    if (message->kind == WebSocket::Kind::binary) {
      co_await local.write(message->data);
    } else if (type_of(*message) == "output_ended") {
      complete = true;
      local.shutdown_write();
    }
  }
  if (!complete) throw Error(Code::unavailable, "a connection was cut before its end");
}

// Relays one local connection. A port session accepts one WebSocket at a time, so each connection
// gets its own session.
Task<> forward(ApiClient& api, std::string sandbox, uint16_t port, Stream local) {
  try {
    ApiClient::Request create{"POST", sandbox + "/port-sessions",
                              json::object{{"port", port}, {"protocol", "tcp"}}};
    const json::value session = co_await api.call(std::move(create));
    const auto socket = co_await api.attach(session);
    const auto first = co_await socket->web->read();
    if (!first || type_of(*first) != "attached")
      throw Error(Code::unavailable, "a connection was cut before it began");
    co_await race(from_guest(*socket->web, local), to_guest(local, *socket->web));
  } catch (const Error& error) {
    set_reset_on_close(local.fd(), true);
    if (error.system_errno() != EPIPE && error.system_errno() != ECONNRESET)
      print_diagnostic(error.what());
  }
}

Task<int> port_forward(ClientOptions client, PortForwardOptions options, Format /*format*/) {
  const size_t colon = options.ports.find(':');
  const auto local = parse_number<uint16_t>(options.ports.substr(0, colon));
  const auto remote = parse_number<uint16_t>(options.ports.substr(colon + 1));
  if (!local || !remote || *remote == 0)
    throw Error(Code::invalid_argument, quote(options.ports), " is not PORT or LOCAL:PORT");
  ApiClient api{client};
  const std::string path = sandbox_path(options.sandbox);
  ApiClient::Request exists{"GET", path};
  co_await api.call(std::move(exists));
  Listener listener{Address::of_ip("127.0.0.1", *local)};
  print("forwarding ", listener.address(), " to port ", *remote, "; Ctrl-C ends it");
  co_await serve_connections(listener, kMaxConnections, [&](Stream stream) {
    return forward(api, path, *remote, std::move(stream));
  });
  co_return 0;
}

}  // namespace

void add_port_forward_command(CommandTree& tree) {
  const ClientCommands<PortForwardOptions> commands{tree};
  CLI::App& command = commands.add_for_sandbox(
      "port-forward", "Reach a sandbox's port through a local one", port_forward);
  command.add_option("ports", commands.options().ports, "PORT, or LOCAL:PORT")->required();
  tree.add_examples("space port-forward dev 8000:3000");
}

}  // namespace space::cli
