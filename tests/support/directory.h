/* Temporary directories for the servers that tests start. */
#ifndef TANDEM_TESTS_DIRECTORY_H
#define TANDEM_TESTS_DIRECTORY_H

#include <stddef.h>

/* Makes one that only this user can enter, with a path short enough for a Unix socket in it. */
void directory_create(char *path, size_t size);

/* With all that it holds. */
void directory_remove(const char *path);

#endif
