cmake_minimum_required(VERSION 3.25)
project(space VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(CURL 7.86 REQUIRED)
find_path(LIBPQ_HEADERS postgresql/libpq-fe.h REQUIRED) # libpq itself is loaded at run time.
find_package(CLI11 REQUIRED)
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
find_package(GTest REQUIRED)
find_library(MNL_LIBRARY mnl REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(NFTABLES_LIBRARY nftables REQUIRED)
find_library(LDNS_LIBRARY ldns REQUIRED)
find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# libarchive is linked statically, because the shared library would load XML and Unicode libraries
# at the start of every command.
foreach(name archive z zstd lzma bz2 acl)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND ARCHIVE_LIBRARIES ${STATIC_${name}})
endforeach()

include(cmake/layers.cmake)
include(cmake/assets.cmake)

space_layer(base SMALL USES Boost::json OpenSSL::Crypto)
space_layer(model USES base)
space_layer(http USES base Boost::url OpenSSL::SSL ${STATIC_z} ${NGHTTP2_LIBRARY})
space_layer(telemetry USES model http ${PROMETHEUS_LIBRARY})
space_layer(protocol USES base)
space_layer(guest SMALL USES protocol)
space_layer(store USES model SQLite::SQLite3 ${CMAKE_DL_LIBS})
space_layer(rpc USES model http)
space_layer(blobs USES protocol ${CMAKE_DL_LIBS} ${ZSTD_LIBRARY})
space_layer(runtime USES model http protocol ${MNL_LIBRARY} ${NFTABLES_LIBRARY})
space_layer(gateway USES model http protocol ${LDNS_LIBRARY})
# This file of `base` is optimised for speed instead of size. The guest does not link it.
set_source_files_properties(src/base/sparse.cpp PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
space_layer(tar USES base ${ARCHIVE_LIBRARIES})
space_layer(erofs USES tar)
space_layer(git USES tar)
space_layer(oci USES model http blobs tar ${ISAL_LIBRARY})
space_layer(guest_client USES protocol)
space_layer(node USES guest_client runtime blobs gateway telemetry erofs git oci rpc)
space_layer(control USES store node)
space_layer(cluster USES control)
space_layer(dataplane USES control)
space_layer(api USES dataplane)
space_assets(api src/api/web/components.json src/api/web/llms.txt console/dist/*
  src/cli/bench/workloads.py src/cli/ssh/sshd.sh)
space_layer(server USES api cluster)
space_layer(cli USES server CLI11::CLI11)

# Sanitizers do not work with static linking, so a sanitizer build takes the two static guest
# programs from an ordinary build.
set(SPACE_PROGRAMS ${CMAKE_BINARY_DIR} CACHE PATH "The folder with space-guest and space-packer")

# The guest agent must run in any image, so it is linked statically, with unused code dropped.
add_executable(space-guest src/guest/main.cpp)
target_link_libraries(space-guest PRIVATE
  $<TARGET_FILE:guest> $<TARGET_FILE:protocol> $<TARGET_FILE:base>)
add_dependencies(space-guest guest)
target_compile_options(space-guest PRIVATE -Oz)
target_link_options(space-guest PRIVATE -static -s -Wl,--icf=all)

# The packer is a separate program from the agent, so that only the guests of a template build pay
# for its size.
file(GLOB packer_sources CONFIGURE_DEPENDS src/packer/*.cpp)
add_executable(space-packer ${packer_sources})
target_link_libraries(space-packer PRIVATE
  $<TARGET_FILE:tar> $<TARGET_FILE:guest> $<TARGET_FILE:base> ${ARCHIVE_LIBRARIES})
add_dependencies(space-packer tar guest)
target_link_options(space-packer PRIVATE -static -s)

# `space` embeds space-guest and space-packer, so one file is the whole installation.
add_executable(space src/cli/main.cpp)
target_link_libraries(space PRIVATE cli)
if(SPACE_PROGRAMS STREQUAL CMAKE_BINARY_DIR)
  add_dependencies(space space-guest space-packer)
endif()
set_source_files_properties(src/cli/main.cpp PROPERTIES
  OBJECT_DEPENDS "${SPACE_PROGRAMS}/space-guest;${SPACE_PROGRAMS}/space-packer"
  COMPILE_DEFINITIONS "SPACE_PROGRAMS=\"${SPACE_PROGRAMS}\";SPACE_VERSION=\"${PROJECT_VERSION}\"")

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
add_executable(space-unit-tests ${unit_tests})
target_link_libraries(space-unit-tests PRIVATE cli guest GTest::gtest_main GTest::gmock ${RAPIDCHECK_LIBRARY})
target_compile_options(space-unit-tests PRIVATE -O0)
set_target_properties(space-unit-tests PROPERTIES UNITY_BUILD ON)
target_precompile_headers(space-unit-tests PRIVATE ${SPACE_COMMON_HEADERS} <gmock/gmock.h>)

if(CMAKE_CXX_FLAGS_RELEASE MATCHES fuzzer)
  add_executable(space-fuzz tests/fuzz/targets.cpp)
  target_link_libraries(space-fuzz PRIVATE node)
  target_link_options(space-fuzz PRIVATE -fsanitize=fuzzer)
endif()

include(cmake/package.cmake)
