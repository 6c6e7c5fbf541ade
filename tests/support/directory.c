#include "support/directory.h"

#include "support/require.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

/* Not under TMPDIR, which may be too long. */
void directory_create(char *path, size_t size) {
    REQUIRE(mkdtemp(format_into(path, size, "%s/tandem-test-XXXXXX", P_tmpdir)));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void directory_remove(const char *path) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe without FTW_CHDIR */
    REQUIRE(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}
