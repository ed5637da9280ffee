#include "node/network/trust_files.hpp"

#include <algorithm>

#include <openssl/evp.h>
#include <openssl/x509.h>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "base/id.hpp"
#include "base/log.hpp"
#include "base/subprocess.hpp"
#include "protocol/messages.hpp"

namespace space::node {
namespace {

// Returns the certificates of a PEM file, each with its first and last line. A key is left out.
std::vector<std::string> certificates_in(std::string_view text) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  std::vector<std::string> found;
  for (size_t at = 0, end = 0;
       (end = text.find(kEnd, at = text.find(kBegin, end))) != std::string::npos;)
    found.push_back(cat(text.substr(at, end - at), kEnd, '\n'));
  return found;
}

void append_big_endian(std::string& out, uint64_t value, int bytes) {
  while (bytes-- > 0) out += static_cast<char>(value >> (8 * bytes));
}

// Writes Java's JKS format, with the password that its own trust store has.
std::string java_store_of(const std::vector<std::string>& certificates) {
  constexpr uint64_t kMagicAndVersion = 0xfeedfeed00000002;
  constexpr uint64_t kTrustedCertificate = 2;
  std::string entries;
  const auto append_sized = [&](std::string_view text, int length_bytes) {
    append_big_endian(entries, text.size(), length_bytes);
    entries += text;
  };
  uint64_t count = 0;
  for (const std::string& pem : certificates) {
    std::string base64;
    for (const std::string_view line : split(pem, '\n'))
      base64 += line.starts_with('-') ? "" : trim(line);
    const std::optional<std::string> der = from_base64(base64);
    if (!der) continue;
    append_big_endian(entries, kTrustedCertificate, 4);
    append_sized(cat("root", ++count), 2);
    append_big_endian(entries, 0, 8);  // When it was added.
    append_sized("X.509", 2);
    append_sized(*der, 4);
  }
  std::string store;
  append_big_endian(store, kMagicAndVersion, 8);
  append_big_endian(store, count, 4);
  store += entries;

  std::string salted;
  for (const char letter : std::string_view{"changeit"}) append_big_endian(salted, letter, 2);
  salted += "Mighty Aphrodite" + store;
  std::array<unsigned char, 20> digest{};
  EVP_Digest(salted.data(), salted.size(), digest.data(), nullptr, EVP_sha1(), nullptr);
  return store.append(digest.begin(), digest.end());
}

void add_nss_database(std::map<std::string, std::string>& files, const std::string& anchor,
                      const fs::path& scratch) {
  const auto certutil = find_program("certutil");
  if (!certutil)
    throw Error(Code::failed_precondition, "this host has no certutil: install libnss3-tools");
  const fs::path folder = scratch / new_uuid();
  make_folder(folder, 0700);
  const Defer cleanup{[&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }};
  write_file(folder / "anchor.pem", anchor);
  const std::string database = cat("sql:", folder);
  run_tool({*certutil, "-d", database, "-N", "--empty-password"});
  run_tool(
      {*certutil, "-d", database, "-A", "-n", "SPACE", "-t", "C,,", "-i", folder / "anchor.pem"});
  for (const char* name : {protocol::SetTrust::kNssCertificates, protocol::SetTrust::kNssKeys})
    files[name] = read_file(folder / name);
}

}  // namespace

std::map<std::string, std::string> make_trust_files(const std::string& anchor,
                                                    const fs::path& scratch) {
  std::string text = anchor + read_file_or_empty(X509_get_default_cert_file());
  if (const char* own = std::getenv("SSL_CERT_FILE")) text += read_file_or_empty(own);
  std::vector<std::string> roots = certificates_in(text);
  std::ranges::sort(roots);
  roots.erase(std::ranges::unique(roots).begin(), roots.end());
  std::map<std::string, std::string> files{{protocol::SetTrust::kRoots, join(roots, "")},
                                           {protocol::SetTrust::kJavaStore, java_store_of(roots)}};
  try {
    add_nss_database(files, anchor, scratch);
  } catch (const Error& error) {
    log::warn("a Chromium that is installed in a sandbox will not trust the gateway: ",
              error.what());
  }
  return files;
}

}  // namespace space::node
