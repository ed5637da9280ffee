#pragma once

#include "base/files.hpp"
#include "model/sandbox.hpp"
#include "model/template_ref.hpp"

namespace space::worker {

// One release of a template, as a file on this node.
struct Image {
  std::string digest;
  std::string file;
  std::string user;
  Environment env;
};
BOOST_DESCRIBE_STRUCT(Image, (), (digest, file, user, env))

// Finds a system image, which `scripts/setup` has built into `system_dir`. Blocks.
Image find_image(const fs::path& system_dir, const TemplateRef& ref);

// Makes an empty writable layer. It is sparse, and its size is the sandbox's disk limit. The usual
// size is cloned from a blank that is kept in `blanks`. Blocks.
void create_disk(const fs::path& file, int64_t size_mib, const fs::path& blanks);

}  // namespace space::worker
