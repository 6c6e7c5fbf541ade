# The probe that is written in C. ./dev bench --wide runs it beside those in Python and Node.
add_executable(tandem-probe probe.c calls.c ../bench.c)
target_compile_features(tandem-probe PRIVATE c_std_17)
target_compile_definitions(tandem-probe PRIVATE _GNU_SOURCE)
target_link_libraries(tandem-probe PRIVATE tandem::tandem PkgConfig::tandem_linked Threads::Threads)
