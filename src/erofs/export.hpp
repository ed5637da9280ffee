#pragma once

#include "tar/tar.hpp"

namespace space::erofs {

// Writes all of an image's files as one tar archive. The same image always gives the same bytes.
void export_as_tar(const Fd& image, const tar::Sink& sink);

}  // namespace space::erofs
