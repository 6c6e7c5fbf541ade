# tandem.node, with libtandem inside it. Node itself supplies the Node-API and libuv functions.
file(GLOB sources CONFIGURE_DEPENDS addon/*.c)
add_library(tandem_node MODULE ${sources})
target_include_directories(tandem_node SYSTEM PRIVATE ${TANDEM_NODE_HEADERS} ${TANDEM_UTHASH_DIR})
target_compile_definitions(tandem_node PRIVATE _GNU_SOURCE)
target_compile_features(tandem_node PRIVATE c_std_17)
target_link_libraries(tandem_node PRIVATE tandem_static Threads::Threads)
# The library's exit hooks must outlive the worker thread that loaded it.
target_link_options(tandem_node PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(tandem_node PROPERTIES OUTPUT_NAME tandem PREFIX "" SUFFIX .node
                      C_VISIBILITY_PRESET hidden)

if(TANDEM_BUILD_TESTS)
    add_subdirectory(tests)
endif()
