#pragma once

#include <memory>

#include "blobs/aws_keys.hpp"
#include "blobs/blob_store.hpp"

namespace space::blobs {

// Chooses where keys come from, in the order that AWS's own clients use: the settings, a web
// identity, the shared credentials file, a container's endpoint, and the instance's role. The
// choice is final, so a source that fails is never replaced by another identity. Throws
// Code::invalid_argument if there is no source. Blocks.
std::unique_ptr<KeyCache> find_aws_keys(const S3Settings& settings);

}  // namespace space::blobs
