#include "page.h"

#include "support/require.h"

#include <stdio.h>
#include <string.h>

static char *after(char *text, const char *marker) {
    char *found = strstr(text, marker);
    if (!found) give_up("docs/wire.md lacks \"%s\"", marker);
    return found + strlen(marker);
}

/* A new copy of what is between the heading and the next. */
static char *section(const char *heading) {
    static char page[65536];
    FILE *file = fopen(PAGE, "r");
    REQUIRE(file);
    page[fread(page, 1, sizeof page - 1, file)] = '\0';
    REQUIRE(feof(file) && fclose(file) == 0);
    char line[100];
    char *start = after(page, FORMAT(line, "\n### %s\n", heading)), *end = strstr(start, "\n##");
    if (end) *end = '\0';
    return start;
}

const char *page_block(const char *heading) {
    char *block = after(after(section(heading), "\n```"), "\n");
    after(block, "```")[-3] = '\0';
    return block;
}

static page_row split(char *line) {
    page_row row = {0};
    for (size_t column = 0; line; column++) {
        char *cell = strsep(&line, "|");
        for (size_t word = 0; strsep(&cell, "`") && cell; word++) {
            REQUIRE(column < COUNT_OF(row.cells) && word + 1 < COUNT_OF(*row.cells));
            row.cells[column][word] = strsep(&cell, "`");
        }
    }
    return row;
}

const page_row *page_table(const char *heading, size_t *count) {
    static page_row rows[16];
    char *rest = after(section(heading), "---|\n");
    for (*count = 0; rest && *rest == '|'; ++*count) {
        REQUIRE(*count < COUNT_OF(rows));
        rows[*count] = split(strsep(&rest, "\n") + 1);
    }
    REQUIRE(*count);
    return rows;
}
