#include "http/certificates.hpp"

#include <arpa/inet.h>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/id.hpp"

namespace space::http {
namespace {

constexpr Duration kDay = 24h;

template <class Write>
std::string pem_of(const Write& write) {
  const auto sink = own(BIO_new(BIO_s_mem()), "make a buffer");
  require(write(sink.get()) == 1, "write PEM");
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(sink.get(), &bytes);
  return {bytes, static_cast<size_t>(size)};
}

}  // namespace

Certificate Certificate::make(const std::string& name, Duration lifetime, Extensions extensions,
                              const Certificate* issuer) {
  Certificate made;
  made.key_ = own(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), "make a key");
  made.x509_ = own(X509_new(), "make a certificate");
  if (issuer == nullptr) issuer = &made;
  X509* x509 = made.x509();
  uint64_t serial = 0;
  random_bytes(sizeof(serial)).copy(reinterpret_cast<char*>(&serial), sizeof(serial));
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), serial);
  // Backdate the certificate by a day, because a guest's clock may be behind.
  X509_gmtime_adj(X509_getm_notBefore(x509), -kDay / 1s);
  X509_gmtime_adj(X509_getm_notAfter(x509), (lifetime - kDay) / 1s);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.substr(0, 64).c_str()), -1,
                             -1, 0);
  X509_set_issuer_name(x509, X509_get_subject_name(issuer->x509()));
  X509_set_pubkey(x509, made.key());

  // Strict verifiers, such as Python's, require both key identifier extensions.
  extensions.insert(extensions.end(), {{NID_subject_key_identifier, "hash"},
                                       {NID_authority_key_identifier, "keyid:always"}});
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer->x509(), x509, nullptr, nullptr, 0);
  for (const auto& [nid, value] : extensions) {
    const auto extension =
        own(X509V3_EXT_conf_nid(nullptr, &context, nid, value.c_str()), "make an extension");
    X509_add_ext(x509, extension.get(), -1);
  }
  require(X509_sign(x509, issuer->key(), EVP_sha256()) > 0, "sign a certificate");
  return made;
}

Certificate Certificate::make_root(const std::string& name) {
  return make(name, 30 * 365 * kDay,
              {{NID_basic_constraints, "critical,CA:TRUE"},
               {NID_key_usage, "critical,keyCertSign,cRLSign"}},
              nullptr);
}

Certificate Certificate::issue_intermediate(const std::string& name) const {
  return make(name, 365 * kDay,
              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
               {NID_key_usage, "critical,keyCertSign,cRLSign"}},
              this);
}

Certificate Certificate::issue_leaf(const std::string& host,
                                    const std::vector<std::string>& others) const {
  // The name is inserted into OpenSSL's subjectAltName syntax, where a comma would add another
  // name.
  if (!is_alphanumeric_or(host, "._-"))
    throw Error(Code::invalid_argument, quote(host), " is no host name");
  const auto entry = [](const std::string& name) {
    in_addr address{};
    return (::inet_pton(AF_INET, name.c_str(), &address) == 1 || name.find(':') != std::string::npos
                ? "IP:"
                : "DNS:") +
           name;
  };
  std::string names = entry(host);
  for (const std::string& other : others) names += ',' + entry(other);
  return make(host, 365 * kDay,
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth"},
               {NID_subject_alt_name, names}},
              this);
}

Certificate Certificate::issue_cluster_certificate(const std::string& name) const {
  return make(name, 20 * 365 * kDay,
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth,clientAuth"},
               {NID_subject_alt_name, "DNS:" + name}},
              this);
}

Certificate Certificate::from_pem(std::string_view pem) {
  const auto source =
      own(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), "make a buffer");
  Certificate loaded;
  loaded.x509_ =
      own(PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr), "read a certificate");
  loaded.key_ =
      own(PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, nullptr), "read a private key");
  return loaded;
}

std::string Certificate::public_pem() const {
  return pem_of([this](BIO* sink) { return PEM_write_bio_X509(sink, x509()); });
}

std::string Certificate::private_pem() const {
  return public_pem() + pem_of([this](BIO* sink) {
           return PEM_write_bio_PrivateKey(sink, key(), nullptr, nullptr, 0, nullptr, nullptr);
         });
}

}  // namespace space::http
