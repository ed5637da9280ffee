#pragma once

#include "oci/image_source.hpp"
#include "tar/feed.hpp"

namespace space::oci {

// Decompresses gzip, zstd, xz or bzip2, and passes anything else on as it is. The first bytes
// decide, because media types are often wrong.
void decompress(const tar::Source& source, const Sink& sink);

}  // namespace space::oci
