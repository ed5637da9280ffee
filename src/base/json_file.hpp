// Loads and saves a struct as a JSON file. The struct must have a `format` member whose default is
// the newest format version. Loading a file with a higher version fails.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace space {

template <class T>
std::optional<T> load_json_file(const fs::path& path) {
  if (!fs::exists(path)) return std::nullopt;
  const json::value value = parse_json(read_file(path), path.native());
  T record;
  try {
    record = from_json<T>(value);
  } catch (const std::exception& error) {
    throw Error(Code::failed_precondition, path, " is damaged: ", error.what());
  }
  if (record.format > T{}.format) {
    throw Error(Code::failed_precondition, path, " was written by a newer SPACE (format ",
                record.format, "): upgrade this binary");
  }
  return record;
}

template <class T>
void save_json_file(const fs::path& path, const T& record, const FileOptions& options = {}) {
  replace_file(path, to_text(to_json(record)) + '\n', options);
}

}  // namespace space
