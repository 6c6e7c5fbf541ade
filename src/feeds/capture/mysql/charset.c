#include "feeds/capture/mysql/charset.h"

#include "feeds/capture/mysql/cursor.h"

#include <iconv.h>
#include <mysql.h>

struct binlog_charset {
    const char *name;
    const char *encoding; /* iconv's name for it, only where the two agree on every character */
    enum { LIKE_ASCII, UNLIKE_ASCII, UTF8 } family;
};

static const binlog_charset unknown = {"", NULL, LIKE_ASCII};
static const binlog_charset charsets[] = {
    {"utf8mb4", NULL, UTF8},
    {"utf8mb3", NULL, UTF8},
    {"utf8", NULL, UTF8},
    {"latin1", "CP1252", LIKE_ASCII},
    {"latin2", "ISO-8859-2", LIKE_ASCII},
    {"latin5", "ISO-8859-9", LIKE_ASCII},
    {"latin7", "ISO-8859-13", LIKE_ASCII},
    {"cp850", "CP850", LIKE_ASCII},
    {"cp852", "CP852", LIKE_ASCII},
    {"cp1250", "CP1250", LIKE_ASCII},
    {"cp1251", "CP1251", LIKE_ASCII},
    {"cp1257", "CP1257", LIKE_ASCII},
    {"koi8r", "KOI8-R", LIKE_ASCII},
    {"gb2312", "GB2312", LIKE_ASCII},
    {"gbk", "GBK", LIKE_ASCII},
    {"cp932", "CP932", LIKE_ASCII},
    {"euckr", "CP949", LIKE_ASCII},
    {"ucs2", "UCS-2BE", UNLIKE_ASCII},
    {"utf16", "UTF-16BE", UNLIKE_ASCII},
    {"utf16le", "UTF-16LE", UNLIKE_ASCII},
    {"utf32", "UTF-32BE", UNLIKE_ASCII},
    {"swe7", NULL, UNLIKE_ASCII},
};

const binlog_charset *tandem_binlog_charset_named(const char *name) {
    for (size_t i = 0; i < TANDEM_COUNT(charsets); i++)
        if (!strcmp(charsets[i].name, name)) return &charsets[i];
    return &unknown;
}

const binlog_charset *tandem_binlog_charset_of(unsigned collation) {
    const MARIADB_CHARSET_INFO *known = mariadb_get_charset_by_nr(collation);
    return known ? tandem_binlog_charset_named(known->csname) : &unknown;
}

bool tandem_binlog_is_ascii(tandem_bytes text) {
    for (size_t i = 0; i < text.size; i++)
        if (binlog_byte(text, i) > 127) return false;
    return true;
}

bool tandem_binlog_convert(const binlog_charset *charset, tandem_bytes text, tandem_builder *utf8) {
    if (charset->family == UTF8 ||
        (charset->family == LIKE_ASCII && tandem_binlog_is_ascii(text))) {
        tandem_builder_add(utf8, text);
        return true;
    }
    if (!charset->encoding) return false;
    iconv_t converter = iconv_open("UTF-8", charset->encoding);
    if ((intptr_t)converter == -1) return false;
    size_t room = text.size * 3;
    char *from = (char *)text.data, *to = tandem_builder_extend(utf8, room);
    bool is_converted = to && iconv(converter, &from, &text.size, &to, &room) == 0;
    if (to) utf8->buffer.size -= room;
    iconv_close(converter);
    return is_converted;
}
