#include "http/tls.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <array>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "base/socket.hpp"

namespace space::http {
namespace {

constexpr std::array<unsigned char, 9> kHttp11{8, 'h', 't', 't', 'p', '/', '1', '.', '1'};

// TLS for a Stream. `already_read` holds handshake bytes that were read from the socket earlier.
// OpenSSL reads those from memory first, and then switches to the socket.
class TlsLayer final : public Stream::Layer {
 public:
  TlsLayer(Owned<SSL> ssl, int socket, std::string_view already_read)
      : ssl_(std::move(ssl)), socket_(socket), replaying_(!already_read.empty()) {
    require(SSL_set_fd(ssl_.get(), socket) == 1, "start TLS");
    if (!replaying_) return;
    auto replay = own(BIO_new(BIO_s_mem()), "make a buffer");
    BIO_write(replay.get(), already_read.data(), static_cast<int>(already_read.size()));
    SSL_set0_rbio(ssl_.get(), replay.release());
  }

  Progress handshake() {
    return attempt([this](size_t& count) {
      count = 1;
      return SSL_do_handshake(ssl_.get());
    });
  }

  // Reads all the TLS records that have arrived, so that a fast stream is read in large pieces.
  Progress read(std::span<char> buffer) override {
    size_t total = 0;
    do {
      const Progress progress = attempt([&](size_t& count) {
        return SSL_read_ex(ssl_.get(), buffer.data() + total, buffer.size() - total, &count);
      });
      if (progress.count.value_or(0) == 0) return total == 0 ? progress : Progress{total};
      total += *progress.count;
    } while (total < buffer.size() && SSL_has_pending(ssl_.get()) == 1);
    return {total};
  }

  // OpenSSL sends each record by itself. With the socket corked, they share packets and wake-ups.
  Progress write(std::string_view bytes) override {
    if (bytes.size() <= SSL3_RT_MAX_PLAIN_LENGTH) return write_record(bytes);
    set_socket_flag(socket_, IPPROTO_TCP, TCP_CORK);
    const Defer uncork{[this] { set_socket_flag(socket_, IPPROTO_TCP, TCP_CORK, false); }};
    size_t total = 0;
    while (total < bytes.size()) {
      const Progress progress = write_record(bytes.substr(total));
      if (!progress.count) return total == 0 ? progress : Progress{total};
      total += *progress.count;
    }
    return {total};
  }

  void shutdown_write() override { SSL_shutdown(ssl_.get()); }

  std::string peer_name() const override {
    const X509* peer = SSL_get0_peer_certificate(ssl_.get());
    if (peer == nullptr || SSL_get_verify_result(ssl_.get()) != X509_V_OK) return {};
    std::array<char, 65> name{};
    X509_NAME_get_text_by_NID(X509_get_subject_name(peer), NID_commonName, name.data(),
                              name.size());
    return name.data();
  }

  std::string protocol() const override {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl_.get(), &name, &size);
    return {name, name + size};
  }

 private:
  Progress write_record(std::string_view bytes) {
    const Progress progress = attempt([&](size_t& count) {
      return SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count);
    });
    if (progress.count == 0) throw Error(Code::unavailable, "the peer has ended TLS");
    return progress;
  }

  template <class Call>
  Progress attempt(const Call& call) {
    for (size_t count = 0;;) {
      ERR_clear_error();
      const int result = call(count);
      const int error = result == 1 ? SSL_ERROR_NONE : SSL_get_error(ssl_.get(), result);
      if (error == SSL_ERROR_NONE) return {count};
      if (error == SSL_ERROR_ZERO_RETURN) return {0};
      if (error == SSL_ERROR_WANT_WRITE) return {.wants_write = true};
      if (error != SSL_ERROR_WANT_READ) throw failure();
      if (!std::exchange(replaying_, false)) return {};
      SSL_set0_rbio(ssl_.get(), own(BIO_new_socket(socket_, BIO_NOCLOSE), "start TLS").release());
    }
  }

  Error failure() const {
    const long verify_result = SSL_get_verify_result(ssl_.get());
    return Error(Code::unavailable, "TLS failed: ",
                 verify_result == X509_V_OK ? openssl_reason()
                                            : X509_verify_cert_error_string(verify_result));
  }

  Owned<SSL> ssl_;
  int socket_;
  bool replaying_;
};

Task<> handshake(Stream& stream, Owned<SSL> ssl, std::string_view already_read) {
  auto layer = std::make_unique<TlsLayer>(std::move(ssl), stream.fd(), already_read);
  Stream::Layer::Progress progress;
  while (!(progress = layer->handshake()).count) co_await stream.until_ready_for(progress);
  if (progress.count == 0) throw Error(Code::unavailable, "TLS failed: the connection ended");
  stream.set_layer(std::move(layer));
  // We send no session ticket, so nothing would acknowledge the client's last message at once. A
  // client that uses Nagle's algorithm would hold its request back for 40 ms.
  set_socket_flag(stream.fd(), IPPROTO_TCP, TCP_QUICKACK);
}

Owned<SSL_CTX> make_context(const SSL_METHOD* method) {
  auto context = own(SSL_CTX_new(method), "start TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // Many servers close without sending close_notify, so that is not treated as an error. HTTP's own
  // framing detects a truncated message.
  SSL_CTX_set_options(context.get(),
                      SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

// Records the ClientHello's server name (SNI) and suspends the handshake. The extension must hold
// exactly one host name, or the upstream server might act on a different name than the one that we
// checked.
int on_client_hello(SSL* ssl, int* /*alert*/, void* /*argument*/) {
  auto& hello = *static_cast<ClientHello*>(SSL_get_app_data(ssl));
  const unsigned char* bytes = nullptr;
  size_t size = 0;
  hello.state = ClientHello::State::whole;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &bytes,
                                &size) == 1) {
    // After the list's length, each name follows its own length.
    for (size_t at = 2; at < size && bytes[at] > 0 && at + bytes[at] < size; at += bytes[at] + 1U)
      hello.protocols.emplace_back(bytes + at + 1, bytes + at + 1 + bytes[at]);
  }
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &bytes, &size) != 1)
    return SSL_CLIENT_HELLO_RETRY;
  const auto length_at = [bytes](size_t at) {
    return static_cast<size_t>(bytes[at] << 8 | bytes[at + 1]);
  };
  if (size > 5 && length_at(0) == size - 2 && bytes[2] == TLSEXT_NAMETYPE_host_name &&
      length_at(3) == size - 5) {
    hello.server_name.assign(bytes + 5, bytes + size);
  } else {
    hello.state = ClientHello::State::malformed;
  }
  return SSL_CLIENT_HELLO_RETRY;
}

int select_alpn_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size,
                         const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                           kHttp11.data(), kHttp11.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

// Selects the protocol that `Tls::accept` was given.
int select_given_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* size,
                          const unsigned char* /*offered*/, unsigned /*offered_size*/,
                          void* /*argument*/) {
  const auto& given = *static_cast<const std::string*>(SSL_get_app_data(ssl));
  *chosen = reinterpret_cast<const unsigned char*>(given.data());
  *size = static_cast<unsigned char>(given.size());
  return given.empty() ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
}

void use_certificate(SSL_CTX* context, const Certificate& leaf) {
  require(SSL_CTX_use_certificate(context, leaf.x509()) == 1 &&
              SSL_CTX_use_PrivateKey(context, leaf.key()) == 1,
          "use a certificate");
}

Owned<SSL_CTX> context_from_files(const fs::path& chain, const fs::path& key) {
  auto context = make_context(TLS_server_method());
  require(SSL_CTX_use_certificate_chain_file(context.get(), chain.c_str()) == 1,
          cat("use the certificate in ", chain, " (--tls-certificate)"));
  require(SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(context.get()) == 1,
          cat("use the key in ", key, " (--tls-key)"));
  return context;
}

void add_authorities(SSL_CTX* context, std::string_view pem) {
  const auto source =
      own(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), "make a buffer");
  int count = 0;
  while (X509* read = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr))
    count +=
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), own(read, "read a certificate").get());
  require(count > 0, "read an authority's certificate");
}

std::string file_version(const fs::path& file) {
  struct stat info{};
  ::stat(file.c_str(), &info);
  return cat(info.st_ino, ' ', info.st_size, ' ', info.st_ctim.tv_sec, '.', info.st_ctim.tv_nsec,
             ' ');
}

Task<> accept_with(SSL_CTX* context, Stream& stream) {
  auto ssl = own(SSL_new(context), "start TLS");
  SSL_set_accept_state(ssl.get());
  return handshake(stream, std::move(ssl), {});
}

Task<> connect_with(SSL_CTX* context, Stream& stream, const std::string& host,
                    const std::vector<std::string>& protocols = {}) {
  auto ssl = own(SSL_new(context), "start TLS");
  std::vector<unsigned char> offered;
  for (const std::string& name : protocols) {
    offered.push_back(static_cast<unsigned char>(name.size()));
    offered.insert(offered.end(), name.begin(), name.end());
  }
  SSL_set_alpn_protos(ssl.get(), offered.data(), static_cast<unsigned>(offered.size()));
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl.get()), host.c_str()) != 1)
    require(SSL_set1_host(ssl.get(), host.c_str()) == 1 &&
                SSL_set_tlsext_host_name(ssl.get(), host.c_str()) == 1,
            "name a TLS peer");
  SSL_set_connect_state(ssl.get());
  return handshake(stream, std::move(ssl), {});
}

}  // namespace

TlsIdentity::TlsIdentity(const Certificate& leaf) : context_(make_context(TLS_server_method())) {
  use_certificate(context_.get(), leaf);
}

TlsIdentity::TlsIdentity(const fs::path& chain, const fs::path& key)
    : chain_(chain), key_(key), files_version_(file_version(chain) + file_version(key)) {
  context_ = context_from_files(chain, key);
}

void TlsIdentity::reload_if_changed() {
  const std::string version = file_version(chain_) + file_version(key_);
  if (std::exchange(files_version_, version) == version) return;
  try {
    context_ = context_from_files(chain_, key_);
  } catch (const Error& error) {
    log::warn("keeping the old certificate: ", error.what());
  }
}

Task<> TlsIdentity::accept(Stream& stream) {
  if (!chain_.empty()) reload_if_changed();
  SSL_CTX_set_alpn_select_cb(context_.get(), select_alpn_protocol, nullptr);
  return accept_with(context_.get(), stream);
}

PrivateTls::PrivateTls(std::string_view authority_pem, const Certificate* own_certificate)
    : context_(make_context(TLS_method())) {
  add_authorities(context_.get(), authority_pem);
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  if (own_certificate != nullptr) use_certificate(context_.get(), *own_certificate);
}

Task<> PrivateTls::accept(Stream& stream) const { return accept_with(context_.get(), stream); }

Task<> PrivateTls::connect(Stream& stream, const std::string& host) const {
  return connect_with(context_.get(), stream, host);
}

Tls::Tls()
    : sniffer_(make_context(TLS_server_method())),
      server_(make_context(TLS_server_method())),
      client_(make_context(TLS_client_method())) {
  SSL_CTX_set_client_hello_cb(sniffer_.get(), on_client_hello, nullptr);
  SSL_CTX_set_alpn_select_cb(server_.get(), select_given_protocol, nullptr);
  SSL_CTX_set_verify(client_.get(), SSL_VERIFY_PEER, nullptr);
  require(SSL_CTX_set_default_verify_paths(client_.get()) == 1, "load the host's trusted roots");
}

void Tls::trust(std::string_view authority_pem) { add_authorities(client_.get(), authority_pem); }

ClientHello Tls::read_hello(std::string_view bytes) const {
  ClientHello hello;
  const auto ssl = own(SSL_new(sniffer_.get()), "start TLS");
  SSL_set_app_data(ssl.get(), &hello);
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));
  BIO_write(SSL_get_rbio(ssl.get()), bytes.data(), static_cast<int>(bytes.size()));
  ERR_clear_error();
  const int error = SSL_get_error(ssl.get(), SSL_accept(ssl.get()));
  if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_CLIENT_HELLO_CB)
    hello.state = ClientHello::State::malformed;
  return hello;
}

Task<> Tls::accept(Stream& stream, std::string_view already_read, const Certificate& leaf,
                   const Certificate& issuer, std::string protocol) const {
  auto ssl = own(SSL_new(server_.get()), "start TLS");
  SSL_set_app_data(ssl.get(), &protocol);
  require(SSL_use_certificate(ssl.get(), leaf.x509()) == 1 &&
              SSL_use_PrivateKey(ssl.get(), leaf.key()) == 1 &&
              SSL_add1_chain_cert(ssl.get(), issuer.x509()) == 1,
          "use a certificate");
  SSL_set_accept_state(ssl.get());
  co_await handshake(stream, std::move(ssl), already_read);
}

Task<> Tls::connect(Stream& stream, const std::string& host,
                    const std::vector<std::string>& protocols) const {
  return connect_with(client_.get(), stream, host, protocols);
}

}  // namespace space::http
