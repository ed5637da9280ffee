// Validation that several kinds of request share. Each function throws an error that names the
// field.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace space {

using Environment = std::map<std::string, std::string>;

// Requires at most `max_bytes` and no NUL. If `text` is only a part of the field, `what` names that
// part for the error message.
void check_text(const std::string& field, std::string_view text, size_t max_bytes,
                std::string_view what = {});
void check_count(const std::string& field, size_t count, size_t max, std::string_view unit);
void check_range(const std::string& field, int64_t value, int64_t min, int64_t max);
// Each of these two allows as many bytes as Linux's execve does, but at most 10,000 variables.
void check_arguments(const std::vector<std::string>& argv);
void check_environment(const Environment& env);
// Rejects a path that is too long, has a control character, or is a Windows path.
void check_guest_path(const std::string& field, std::string_view path);

}  // namespace space
