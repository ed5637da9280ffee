// The JSON documents of an image. OCI's and Docker's have the same shape, as far as we read them.
#pragma once

#include "base/field.hpp"
#include "base/files.hpp"
#include "oci/image_source.hpp"

namespace space::oci {

constexpr int64_t kMaxDocumentSize = 4 * kMiB;

inline Error document_too_large() {
  return Error(Code::too_large, "the image's manifest or configuration is larger than ",
               kMaxDocumentSize / kMiB, " MiB");
}

bool is_digest(std::string_view text);

// Like ImageSource::fetch, but throws unless the blob has the size and digest that it should. The
// sink has seen the bytes by then.
void fetch_verified(ImageSource& source, const Blob& blob, const Sink& sink,
                    const std::stop_token& stop);
json::value fetch_document(ImageSource& source, const Blob& blob, const std::stop_token& stop);

// Returns the manifest for linux/amd64. `document` is that manifest, or an index that leads to it.
// An index with no such image gives an error with the reason "wrong_platform".
json::value choose_manifest(json::value document, const std::function<json::value(Blob)>& fetch);

Image image_of_manifest(ImageSource& source, const json::value& manifest,
                        const std::stop_token& stop);
// Pairs the layers' blobs with the digests that the configuration lists for them.
Image assemble_image(json::value config, std::vector<Blob> blobs);

}  // namespace space::oci
