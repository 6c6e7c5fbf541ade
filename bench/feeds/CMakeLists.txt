# The baseline of ./dev bench --feeds. It connects with the code that Tandem's workers use.
add_executable(tandem-row-by-row row_by_row.c ../bench.c)
target_link_libraries(tandem-row-by-row PRIVATE tandem_feeds_static)
