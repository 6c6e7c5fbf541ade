# The tandem command. main.c has the table of subcommands; get is in explain.c, and clear in
# invalidate.c.
file(GLOB sources CONFIGURE_DEPENDS *.c)
pkg_check_modules(tandem_cli_linked REQUIRED IMPORTED_TARGET jansson)
add_executable(tandem_cli ${sources})
target_link_libraries(tandem_cli PRIVATE tandem_feeds_static tandem_lab PkgConfig::tandem_cli_linked)
set_target_properties(tandem_cli PROPERTIES OUTPUT_NAME tandem
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS tandem_cli)
