#pragma once

#include <map>

#include "base/files.hpp"

namespace space::node {

// Returns the files that a guest may ask for in its reply to SetTrust, by their names: the host's
// root certificates and `anchor`, as a bundle and as a trust store for Java, and `anchor` as an NSS
// database. `scratch` is a folder for temporary files. Blocks.
std::map<std::string, std::string> make_trust_files(const std::string& anchor,
                                                    const fs::path& scratch);

}  // namespace space::node
