/* Reads a trace: a text file, plain or compressed, with one key per line.
 *
 * A line ends at LF, CRLF or CR. Blank lines, byte-order marks and the spaces and tabs around a key
 * are skipped. All else is the key, whatever its bytes. */
#ifndef DEMO_TRACE_H
#define DEMO_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void (*trace_callback)(void *context, const char *key, size_t size);

/** Passes each key to `on_key`. Returns false if it stopped at `deadline_ns`, before the file's
 * end. Dies, naming the file and the line, on input that it cannot use. */
bool trace_read(const char *path, int64_t deadline_ns, trace_callback on_key, void *context);

#endif
