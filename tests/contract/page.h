/* Reads docs/wire.md. A heading that is missing, or has no such part, ends the program. */
#ifndef TANDEM_TESTS_PAGE_H
#define TANDEM_TESTS_PAGE_H

#include <stddef.h>

/* The first block of code under a third-level heading, valid until the next call. */
const char *page_block(const char *heading);

/* A row of a table. Each cell is the words that it has in backquotes, and then NULL. */
typedef struct page_row {
    const char *cells[6][4];
} page_row;

/* The rows of the first table under one, without its head; valid until the next call. */
const page_row *page_table(const char *heading, size_t *count);

#endif
