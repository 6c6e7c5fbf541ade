cmake_minimum_required(VERSION 3.22)

file(STRINGS include/tandem.h version_line REGEX "define TANDEM_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tandem VERSION ${version} LANGUAGES C
        DESCRIPTION "A two-tier cache, in process and in Redis, kept right by invalidation")

option(TANDEM_BUILD_CLI "Build the tandem command and libtandem-feeds" ${PROJECT_IS_TOP_LEVEL})
option(TANDEM_BUILD_TESTS "Build the tests" OFF)
option(TANDEM_BUILD_DEMO "Build the demo" OFF)
option(TANDEM_BUILD_BENCH "Build the benchmarks" OFF)
option(TANDEM_BUILD_PYTHON "Build the extension of the Python package" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
add_subdirectory(src)
include(cmake/install.cmake)

if(TANDEM_BUILD_CLI)
    add_subdirectory(src/feeds)
    add_subdirectory(src/lab)
    add_subdirectory(src/cli)
endif()

if(TANDEM_BUILD_TESTS)
    enable_testing()
endif()
if(TANDEM_BUILD_DEMO)
    add_subdirectory(examples/shop)
endif()
if(TANDEM_BUILD_PYTHON)
    add_subdirectory(bindings/python)
endif()
# `npm install` says where the Node-API headers are. For the tests, ./dev has fetched them; but a
# sanitized addon would load only into a sanitized Node.
if(TANDEM_BUILD_TESTS AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize=")
    find_path(TANDEM_NODE_HEADERS node_api.h NO_DEFAULT_PATH
              PATHS ${PROJECT_SOURCE_DIR}/bindings/node/node_modules/node-api-headers/include)
endif()
if(TANDEM_NODE_HEADERS)
    add_subdirectory(bindings/node)
endif()
if(TANDEM_BUILD_BENCH)
    add_subdirectory(bench)
endif()
if(TANDEM_BUILD_TESTS)
    add_subdirectory(examples/http)
    add_subdirectory(tests)
endif()
