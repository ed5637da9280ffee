# space_assets(TARGET PATTERN...): embeds files in the program. api/web/assets.hpp looks them up by
# their paths in this repository.
function(space_assets target)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(index 0)
  foreach(file IN LISTS files)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${file})
    math(EXPR index "${index} + 1")
    set(label space_asset_${index})
    string(APPEND contents "asm(R\"(.pushsection .rodata\n${label}: .incbin \"${file}\"\n"
      "${label}_end:\n.popsection)\");\nextern \"C\" const char ${label}, ${label}_end;\n")
    string(APPEND lookups
      "  if (name == \"${name}\") return std::string_view{&${label}, &${label}_end};\n")
  endforeach()
  set(source ${CMAKE_BINARY_DIR}/assets.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "api/web/assets.hpp"
@contents@
std::optional<std::string_view> space::api::asset(std::string_view name) {
@lookups@  return std::nullopt;
}
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${files}" SKIP_PRECOMPILE_HEADERS ON
    SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
