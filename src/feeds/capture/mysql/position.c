#include "feeds/capture/mysql/position.h"

#include "base/error.h"
#include "base/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING "tandem binlog position "
#define HEX "%" PRIx64
#define DECIMAL "%" PRIu64
#define FIELDS                                                                                     \
    HEADING "1\nowner " HEX "\nserver " HEX "\nfile " DECIMAL "\noffset " DECIMAL                  \
            "\nlast_event " HEX "\nfile_time " DECIMAL "\nschema " HEX "\n"

enum { VERSION = 1, TEXT_SIZE = 512 };

uint64_t tandem_binlog_position_owner(const tandem_capture_config *config) {
    const char *destination = config->destination ? config->destination : "";
    return tandem_hash(tandem_str(destination), tandem_hash(tandem_str(config->name), 0));
}

static tandem_status fail_on(const char *doing, const char *path) {
    char words[TANDEM_MESSAGE_SIZE];
    int error_number = errno;
    snprintf(words, sizeof words, "%s %.400s", doing, path);
    return tandem_fail_system(TANDEM_INVALID, error_number, words);
}

static void make_parents(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

tandem_status tandem_binlog_position_path(const tandem_capture_config *config, bool should_create,
                                          char path[PATH_MAX]) {
    static const char *const homes[][2] = {
        {"STATE_DIRECTORY", ""}, {"XDG_STATE_HOME", "/tandem"}, {"HOME", "/.local/state/tandem"}};
    if (config->position_file)
        return snprintf(path, PATH_MAX, "%s", config->position_file) < PATH_MAX
                   ? TANDEM_OK
                   : tandem_fail(TANDEM_INVALID, "the position file's path is too long");
    /* A new password or option keeps the position. */
    const char *address = config->db_url, *query = address + strcspn(address, "?");
    for (const char *at = address; at < query; at++)
        if (*at == '@') address = at;
    uint64_t hash = tandem_hash((tandem_bytes){address, (size_t)(query - address)},
                                tandem_hash(tandem_str(config->name), 0));
    for (size_t i = 0; i < TANDEM_COUNT(homes); i++) {
        const char *home = secure_getenv(homes[i][0]);
        if (!home || *home != '/') continue;
        /* systemd may list several. */
        int size = (int)strcspn(home, i ? "" : ":");
        if (snprintf(path, PATH_MAX, "%.*s%s/binlog-%016" PRIx64 "-%016" PRIx64, size, home,
                     homes[i][1], hash, tandem_binlog_position_owner(config)) >= PATH_MAX)
            continue;
        if (should_create) make_parents(path);
        return TANDEM_OK;
    }
    return tandem_fail(TANDEM_INVALID, "there is no home directory");
}

static size_t format(const binlog_position *position, char text[TEXT_SIZE]) {
    size_t size = (size_t)snprintf(text, TEXT_SIZE, FIELDS, position->owner, position->server,
                                   position->place.file, position->place.offset,
                                   position->last_event, position->file_time_s, position->schema);
    uint64_t check = tandem_hash((tandem_bytes){text, size}, 0);
    return size + (size_t)snprintf(text + size, TEXT_SIZE - size, "check " HEX "\n", check);
}

tandem_status tandem_binlog_position_load(const char *path, binlog_position *position) {
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT) return tandem_fail(TANDEM_NOT_FOUND, "no position is saved");
    if (!file) return fail_on("reading", path);
    char text[TEXT_SIZE] = "", expected[TEXT_SIZE];
    size_t size = fread(text, 1, sizeof text - 1, file);
    tandem_status status = ferror(file) ? fail_on("reading", path) : TANDEM_OK;
    fclose(file);
    if (status != TANDEM_OK) return status;

    if (!strncmp(text, HEADING, strlen(HEADING))) {
        unsigned long version = strtoul(text + strlen(HEADING), NULL, 10);
        if (version > VERSION)
            return tandem_fail(TANDEM_INVALID,
                               "%s has version %lu, and this Tandem reads version %d. Upgrade "
                               "Tandem, or delete the file",
                               path, version, VERSION);
    }
    *position = (binlog_position){0};
    /* Whatever does not scan will not be written back the same. */
    (void)sscanf(text, FIELDS, &position->owner, &position->server, &position->place.file,
                 &position->place.offset, &position->last_event, &position->file_time_s,
                 &position->schema);
    if (format(position, expected) == size && !memcmp(expected, text, size)) return TANDEM_OK;
    return tandem_fail(TANDEM_NOT_FOUND, "the position in %s is damaged", path);
}

static bool sync_directory(char *path) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): it works in place */
    int directory = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return false;
    bool is_synced = !fsync(directory) || errno == EINVAL;
    close(directory);
    return is_synced;
}

static bool write_position(int file, const binlog_position *position) {
    char text[TEXT_SIZE];
    size_t size = format(position, text);
    errno = ENOSPC; /* of a short write */
    return write(file, text, size) == (ssize_t)size && !fdatasync(file);
}

tandem_status tandem_binlog_position_save(const char *path, const binlog_position *position) {
    struct stat existing;
    if (!stat(path, &existing) && !S_ISREG(existing.st_mode))
        return tandem_fail(TANDEM_INVALID, "%s is not a regular file", path);
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) return fail_on("writing", path);
    bool is_moved = position && write_position(file, position) && !rename(draft, path);
    tandem_status status =
        !position || (is_moved && sync_directory(draft)) ? TANDEM_OK : fail_on("writing", path);
    if (!is_moved) unlink(draft);
    close(file);
    return status;
}

tandem_status tandem_binlog_position_drop(const tandem_capture_config *config) {
    char path[PATH_MAX];
    if (tandem_binlog_position_path(config, false, path) != TANDEM_OK) return TANDEM_OK;
    if (config->position_file)
        return !unlink(path) || errno == ENOENT ? TANDEM_OK : fail_on("removing", path);
    char *prefix = strrchr(path, '/');
    *prefix++ = '\0';
    size_t size = (size_t)(strrchr(prefix, '-') - prefix);
    DIR *directory = opendir(path);
    if (!directory) return errno == ENOENT ? TANDEM_OK : fail_on("reading", path);
    tandem_status status = TANDEM_OK;
    int descriptor = dirfd(directory);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this directory */
    for (const struct dirent *entry; descriptor >= 0 && (entry = readdir(directory));)
        if (!strncmp(entry->d_name, prefix, size) && unlinkat(descriptor, entry->d_name, 0))
            status = fail_on("removing a position from", path);
    closedir(directory);
    return status;
}
