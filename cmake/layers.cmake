# Each folder of src/ is one library, which may include only the folders that it is built on.

option(SPACE_WERROR "Treat warnings as errors" "$ENV{SPACE_WERROR}")

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
  -Wno-missing-field-initializers -ffunction-sections -fdata-sections -fstack-protector-strong
  "SHELL:-Xclang -fno-pch-timestamp" $<$<BOOL:${SPACE_WERROR}>:-Werror>)
add_compile_definitions(BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED
  BOOST_BEAST_USE_STD_STRING_VIEW _GLIBCXX_ASSERTIONS)
add_link_options(-Wl,--gc-sections -Wl,-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR}/src)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

set(SPACE_COMMON_HEADERS <algorithm> <chrono> <filesystem> <functional> <map> <memory> <optional>
  <string> <variant> <vector> <boost/asio/awaitable.hpp> <boost/describe.hpp>
  <boost/json/value.hpp>)

# Every layer reuses one precompiled header, which needs a target with no flags of its own.
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/common_headers.cpp CONTENT "")
add_library(common_headers OBJECT ${CMAKE_BINARY_DIR}/common_headers.cpp)
target_precompile_headers(common_headers PRIVATE ${SPACE_COMMON_HEADERS})

# Declares the library for src/NAME. USES lists its dependencies. SMALL optimises for size, and is
# for code that goes into the guest.
function(space_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG SMALL "" USES)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS src/${name}/*.cpp src/${name}/*.hpp)
  list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${files})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  if(ARG_SMALL)
    target_compile_options(${name} PRIVATE -Oz)
    target_precompile_headers(${name} PRIVATE ${SPACE_COMMON_HEADERS})
  else()
    target_precompile_headers(${name} REUSE_FROM common_headers)
    # A unity build, because most compile time goes on coroutine and JSON templates that the files
    # of a folder share.
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  endif()

  set(visible ${name})
  foreach(used IN LISTS ARG_USES)
    list(APPEND visible ${SPACE_VISIBLE_${used}})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set(SPACE_VISIBLE_${name} ${visible} PARENT_SCOPE)

  list(JOIN visible "|" allowed)
  set(stamp ${CMAKE_BINARY_DIR}/layers/${name}.checked)
  add_custom_command(OUTPUT ${stamp} DEPENDS ${files} VERBATIM COMMENT "Checking includes of ${name}"
    COMMAND ${CMAKE_COMMAND} -D "ALLOWED=${allowed}" -D "FOLDER=${PROJECT_SOURCE_DIR}/src/${name}"
      -D "STAMP=${stamp}" -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
  target_sources(${name} PRIVATE ${stamp})
endfunction()
