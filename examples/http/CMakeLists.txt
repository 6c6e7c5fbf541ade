pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent>=2.1)

add_executable(tandem-http database.c main.c service.c)
target_compile_features(tandem-http PRIVATE c_std_17)
target_link_libraries(tandem-http PRIVATE tandem::tandem PkgConfig::libevent)

add_test(NAME http.serves_and_invalidates
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-redis
                 bash ${CMAKE_CURRENT_SOURCE_DIR}/test.sh $<TARGET_FILE:tandem-http>)
