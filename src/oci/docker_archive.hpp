#pragma once

#include "model/template.hpp"
#include "tar/tar.hpp"

namespace space::oci {

// Writes an image of one layer to `fd`, in the format of `docker save`. `write_layer` must give the
// same tar archive each time, because it is called twice: the layer's size comes before its bytes.
// Blocks.
void write_docker_archive(int fd, const std::string& name, const ImageConfig& config,
                          const std::function<void(const tar::Sink&)>& write_layer);

}  // namespace space::oci
