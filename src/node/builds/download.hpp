#pragma once

#include "node/builds/build_env.hpp"

namespace space::node {

// The file at a URL that an ADD names. Each connection for it, and each DNS query, is made from
// inside a guest that has the build's network policy, so it passes through the gateway as a step's
// would. The guest has an empty image, and only its agent runs.
struct Download {
  std::string url;
  std::string sha256;  // If this is set before `fetch`, the content must match it.
  fs::path file;       // Where `fetch` has put the content, in the build's scratch folder.

  // Returns the name that the file gets if it is added to a folder.
  std::string file_name() const;
  Task<> fetch(const BuildEnv& build_env, BuildSession& session);
};

}  // namespace space::node
