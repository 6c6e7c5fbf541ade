/* Turns text in the server's character sets into the UTF-8 that a client would be sent. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_CHARSET_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_CHARSET_H

#include "base/bytes.h"

typedef struct binlog_charset binlog_charset;

/* Each gives static storage. Of a set that is not known, only ASCII can be converted. */
const binlog_charset *tandem_binlog_charset_named(const char *name);
const binlog_charset *tandem_binlog_charset_of(unsigned collation);

/* Adds `text` to `utf8`. False if its spelling is not certain. */
bool tandem_binlog_convert(const binlog_charset *charset, tandem_bytes text, tandem_builder *utf8);

bool tandem_binlog_is_ascii(tandem_bytes text);

#endif
