// Rules that several kinds of request share. Each throws an error that names the field.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace space {

using Environment = std::map<std::string, std::string>;

// At most `max_bytes`, and no NUL. `what` tells which part of the field this is, if not all of it.
void check_text(const std::string& field, std::string_view text, size_t max_bytes,
                std::string_view what = {});
void check_count(const std::string& field, size_t count, size_t max, std::string_view unit);
void check_range(const std::string& field, int64_t value, int64_t min, int64_t max);
// These two are as wide as Linux's own limits.
void check_arguments(const std::vector<std::string>& argv);
void check_environment(const Environment& env);
void check_guest_path(const std::string& field, std::string_view path);

}  // namespace space
