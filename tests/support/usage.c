#include "support/usage.h"

#include "support/require.h"

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <sys/resource.h>

static size_t count_entries(const char *path) {
    DIR *directory = opendir(path);
    REQUIRE(directory);
    size_t count = 0;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream */
    for (const struct dirent *entry; (entry = readdir(directory));) count += *entry->d_name != '.';
    closedir(directory);
    return count;
}

size_t thread_count(void) { return count_entries("/proc/self/task"); }

size_t descriptor_count(void) { return count_entries("/proc/self/fd"); }

size_t heap_bytes(void) {
    size_t (*ask_sanitizer)(void) = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    if (ask_sanitizer) return ask_sanitizer();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

long times_blocked(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}
