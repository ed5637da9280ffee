#include "oci/manifest.hpp"

#include "base/crypto.hpp"

namespace space::oci {

namespace {

constexpr int kMaxIndexDepth = 4;
constexpr size_t kMaxLayers = 500;

std::string parse_digest(const Field& field) {
  auto digest = field.as<std::string>();
  if (!is_digest(digest)) throw invalid_field(field.path(), "is not a sha256 digest");
  return digest;
}

Blob parse_descriptor(const Field& descriptor) {
  Blob blob{parse_digest(descriptor["digest"]), descriptor["size"].as<int64_t>()};
  if (blob.size < 0) throw invalid_field(descriptor.path(), "has a negative size");
  return blob;
}

Blob choose_from_index(const Field& index) {
  std::optional<Blob> later_variant;
  std::vector<Blob> unlabelled;
  for (const Field& entry : index["manifests"].items()) {
    const Field platform = entry["platform"];
    if (!platform) {
      unlabelled.push_back(parse_descriptor(entry));
    } else if (platform["os"].value_or(std::string{}) == "linux" &&
               platform["architecture"].value_or(std::string{}) == "amd64") {
      // The later variants need newer processors.
      if (platform["variant"].value_or(std::string{}) <= "v1") return parse_descriptor(entry);
      if (!later_variant) later_variant = parse_descriptor(entry);
    }
  }
  if (later_variant) return *later_variant;
  if (unlabelled.empty())
    throw Error(Code::invalid_argument, "has no image for the architecture linux/amd64")
        .with("reason", "wrong_platform");
  // An archive lists an image once for each of its tags.
  if (std::ranges::count(unlabelled, unlabelled[0].name, &Blob::name) < std::ssize(unlabelled))
    throw Error(Code::invalid_argument, "it holds more than one image");
  return unlabelled[0];
}

}  // namespace

bool is_digest(std::string_view text) {
  constexpr std::string_view kPrefix = "sha256:";
  return text.starts_with(kPrefix) && text.size() == kPrefix.size() + 64 &&
         is_lower_hex(text.substr(kPrefix.size()));
}

void fetch_verified(ImageSource& source, const Blob& blob, const Sink& sink,
                    const std::stop_token& stop) {
  Sha256 hash;
  int64_t size = 0;
  const Sink checked = [&](std::string_view piece) {
    size += std::ssize(piece);
    if (size > blob.size) throw corrupt("it is longer than the ", blob.size, " bytes declared");
    if (blob.has_digest()) hash.add(piece);
    sink(piece);
  };
  if (blob.size > 0) source.fetch(blob, checked, stop);
  if (size < blob.size) throw corrupt("it is cut short, at ", size, " of ", blob.size, " bytes");
  if (blob.has_digest() && "sha256:" + hash.hex() != blob.name)
    throw corrupt("it is damaged: its bytes do not match its digest");
}

json::value fetch_document(ImageSource& source, const Blob& blob, const std::stop_token& stop) {
  if (blob.size > kMaxDocumentSize) throw document_too_large();
  std::string text;
  try {
    fetch_verified(source, blob, [&](std::string_view piece) { text += piece; }, stop);
  } catch (const Error& error) {
    if (!error.has_reason("corrupt")) throw;
    throw corrupt("the document ", quote(blob.name), ": ", error.what());
  }
  return parse_json(text, "the image's manifest or configuration");
}

json::value choose_manifest(json::value document, const std::function<json::value(Blob)>& fetch) {
  for (int depth = 0; Field{document, "manifest"}["manifests"]; ++depth) {
    if (depth == kMaxIndexDepth)
      throw Error(Code::invalid_argument, "its indexes are nested over ", kMaxIndexDepth, " deep");
    document = fetch(choose_from_index(Field{document, "index"}));
  }
  return document;
}

Image image_of_manifest(ImageSource& source, const json::value& manifest,
                        const std::stop_token& stop) {
  const Field fields{manifest, "manifest"};
  if (fields["fsLayers"])
    throw Error(Code::invalid_argument,
                "its manifest has the obsolete schema 1: push it again with a current tool");
  std::vector<Blob> blobs;
  for (const Field& layer : fields["layers"].items_if_any())
    blobs.push_back(parse_descriptor(layer));
  return assemble_image(fetch_document(source, parse_descriptor(fields["config"]), stop),
                        std::move(blobs));
}

Image assemble_image(json::value config, std::vector<Blob> blobs) {
  if (blobs.size() > kMaxLayers)
    throw Error(Code::too_large, "the image has over ", kMaxLayers, " layers");
  Image image{std::move(config)};
  const std::vector<Field> ids = Field{image.config, "config"}["rootfs"]["diff_ids"].items_if_any();
  if (ids.size() != blobs.size())
    throw Error(Code::invalid_argument, "its manifest lists ", blobs.size(),
                " layers, and its configuration ", ids.size());
  for (size_t i = 0; i < blobs.size(); ++i)
    image.layers.push_back({std::move(blobs[i]), parse_digest(ids[i])});
  // Even an image that has nothing in it needs a root folder.
  if (const std::string empty = "sha256:" + sha256_hex(""); image.layers.empty())
    image.layers.push_back({{empty, 0}, empty});
  return image;
}

}  // namespace space::oci
