# Traces, workloads, replay and reports. It runs libtandem's own L1, so it is not installed.
pkg_check_modules(tandem_lab_linked IMPORTED_TARGET libarchive jansson)
find_library(TANDEM_CSV_LIBRARY csv)
find_path(TANDEM_CSV_DIR csv.h)
find_package(Iconv REQUIRED)
if(NOT tandem_lab_linked_FOUND OR NOT TANDEM_CSV_LIBRARY OR NOT TANDEM_CSV_DIR)
    message(FATAL_ERROR
        "The tandem command needs libarchive, libcsv and Jansson. On Debian or Ubuntu:\n"
        "  apt-get install libarchive-dev libcsv-dev libjansson-dev\n"
        "To build only the library, pass -DTANDEM_BUILD_CLI=OFF.")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tandem_lab STATIC ${sources})
target_include_directories(tandem_lab SYSTEM PRIVATE ${TANDEM_CSV_DIR})
target_link_libraries(tandem_lab PUBLIC tandem_internal
                      PRIVATE PkgConfig::tandem_lab_linked ${TANDEM_CSV_LIBRARY} Iconv::Iconv)
