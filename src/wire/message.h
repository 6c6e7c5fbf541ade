/* What is said on the channel: a version, any attributes, and a name.
 *
 *     1k:user:1                   the key "user:1" is invalidated
 *     1+p9:0/16B6C50+r0:t:team:8  the tag "team:8" is, at a position, and will be again
 *
 * An attribute is '+', a letter, a size, ':' and that many bytes. Unknown ones are skipped. */
#ifndef TANDEM_WIRE_MESSAGE_H
#define TANDEM_WIRE_MESSAGE_H

#include "wire/names.h"
#include "wire/roster.h"

#define TANDEM_MESSAGE_VERSION '1'

typedef struct tandem_attributes {
    tandem_bytes position; /* in the database's log; empty if the writer gave none */
    bool repeats;          /* a second invalidation has been scheduled in Redis */
    bool early;            /* the deletion, and another announcement, are still to come */
    tandem_bytes sender;   /* "host:pid"; empty if the writer gave none */
} tandem_attributes;

typedef struct tandem_message {
    tandem_attributes attributes;
    tandem_bytes name;
    tandem_kind kind;
} tandem_message;

/* The sender is left out: it is encoded once, into TANDEM_SIGNATURE_SIZE bytes at most. */
void tandem_wire_attributes(tandem_builder *out, tandem_attributes attributes);

#define TANDEM_SIGNATURE_SIZE (sizeof(tandem_process_name) + 8)
void tandem_wire_signature(char signature[TANDEM_SIGNATURE_SIZE],
                           const tandem_process_name *sender);

/* False unless it is whole and of this version. `message` points into `bytes`. */
bool tandem_wire_parse_message(tandem_bytes bytes, tandem_message *message);

#endif
