#include "oci/decompress.hpp"

#include <archive_entry.h>
#include <isa-l/igzip_lib.h>

#include "base/files.hpp"

namespace space::oci {

namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

// Inflating is the slowest step of an import, and ISA-L does it over twice as fast as zlib.
void gunzip(const tar::Source& source, const Sink& sink) {
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP;
  std::string output(256 * kKiB, '\0');
  for (bool wants_input = true;;) {
    if (state->avail_in == 0 && wants_input) {
      const std::string_view input = source();
      if (input.empty()) break;
      // ISA-L only reads its input, but does not declare it const.
      state->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(input.data()));
      state->avail_in = static_cast<uint32_t>(input.size());
    }
    if (state->block_state == ISAL_BLOCK_FINISH) {
      // Another member follows, as in eStargz, which compresses each file by itself.
      isal_inflate_reset(state.get());
      state->crc_flag = ISAL_GZIP;
    }
    state->next_out = reinterpret_cast<uint8_t*>(output.data());
    state->avail_out = static_cast<uint32_t>(output.size());
    if (isal_inflate(state.get()) < 0) throw corrupt("it is damaged: its gzip data is not valid");
    sink(std::string_view{output}.substr(0, output.size() - state->avail_out));
    wants_input = state->avail_out > 0 || state->block_state == ISAL_BLOCK_FINISH;
  }
  if (state->block_state != ISAL_BLOCK_FINISH) throw corrupt("its gzip data is cut short");
}

void decompress_with_libarchive(const tar::Source& source, const Sink& sink) {
  tar::Feed feed{source};
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader{archive_read_new(),
                                                                      archive_read_free};
  for (const auto enable : {archive_read_support_format_raw, archive_read_support_format_empty,
                            archive_read_support_filter_zstd, archive_read_support_filter_xz,
                            archive_read_support_filter_bzip2})
    enable(reader.get());
  archive_entry* entry = nullptr;
  int status =
      feed.open(reader.get()) ? archive_read_next_header(reader.get(), &entry) : ARCHIVE_FATAL;
  while (status == ARCHIVE_OK) {
    const void* bytes = nullptr;
    size_t size = 0;
    int64_t offset = 0;
    status = archive_read_data_block(reader.get(), &bytes, &size, &offset);
    if (status == ARCHIVE_OK) sink({static_cast<const char*>(bytes), size});
  }
  feed.rethrow();
  if (status == ARCHIVE_EOF) return;
  const char* reason = archive_error_string(reader.get());
  throw corrupt("it is damaged: ", reason == nullptr ? "it cannot be decompressed" : reason);
}

}  // namespace

void decompress(const tar::Source& source, const Sink& sink) {
  std::string_view first = source();
  const tar::Source whole = [&] { return first.empty() ? source() : std::exchange(first, {}); };
  if (first.starts_with(kGzipMagic)) {
    gunzip(whole, sink);
  } else {
    decompress_with_libarchive(whole, sink);
  }
}

}  // namespace space::oci
