# A user's project. It fetches Tandem from GIT_URL if that is set, or else finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(GIT_URL)
    include(FetchContent)
    FetchContent_Declare(tandem GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(tandem)
else()
    find_package(tandem ${VERSION} REQUIRED ${COMPONENTS})
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE tandem::tandem)

if(TARGET tandem::static)
    add_executable(with_static main.c)
    target_link_libraries(with_static PRIVATE tandem::static)
endif()

if(TARGET tandem::feeds)
    add_executable(with_feeds feeds.c)
    target_link_libraries(with_feeds PRIVATE tandem::feeds)
endif()
