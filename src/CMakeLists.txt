# libtandem, shared and static, from one set of objects.
include(${PROJECT_SOURCE_DIR}/cmake/scripts.cmake)

file(GLOB sources CONFIGURE_DEPENDS base/*.c local/*.c wire/*.c redis/*.c engine/*.c drivers/*.c
     api/*.c admin/*.c)
file(GLOB scripts CONFIGURE_DEPENDS wire/scripts/*.lua)
tandem_embed_scripts(${CMAKE_CURRENT_BINARY_DIR}/scripts.c ${scripts})

# What it takes to include the private headers.
add_library(tandem_private INTERFACE)
target_include_directories(tandem_private INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(tandem_private SYSTEM INTERFACE ${TANDEM_XXHASH_DIR}
                           ${TANDEM_UTHASH_DIR})
target_compile_definitions(tandem_private INTERFACE _GNU_SOURCE)
target_compile_features(tandem_private INTERFACE c_std_17)
target_link_libraries(tandem_private INTERFACE PkgConfig::tandem_linked Threads::Threads m)

add_library(tandem_objects OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/scripts.c)
target_link_libraries(tandem_objects PRIVATE tandem_private)
# With -fexceptions, a loader that throws or is cancelled still frees its lease.
target_compile_options(tandem_objects PRIVATE -fexceptions -fno-plt)
set_target_properties(tandem_objects PROPERTIES C_VISIBILITY_PRESET hidden
                      POSITION_INDEPENDENT_CODE ON)

add_library(tandem SHARED $<TARGET_OBJECTS:tandem_objects>)
add_library(tandem_static STATIC $<TARGET_OBJECTS:tandem_objects>)
add_library(tandem::tandem ALIAS tandem)
add_library(tandem::static ALIAS tandem_static)
foreach(library tandem tandem_static)
    target_include_directories(${library} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PRIVATE PkgConfig::tandem_linked Threads::Threads m)
endforeach()
set_target_properties(tandem_static PROPERTIES OUTPUT_NAME tandem)
set_target_properties(tandem PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
# Each thread that has called it runs some of its code on exit, so it is never unloaded.
target_link_options(tandem PRIVATE LINKER:-z,nodelete)

# For tests and tools that use the parts behind the public API.
add_library(tandem_internal INTERFACE)
target_link_libraries(tandem_internal INTERFACE tandem_static tandem_private)
