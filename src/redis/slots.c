#include "redis/slots.h"

#include <pthread.h>

/* CRC-16/XMODEM, a byte at a time. */
static unsigned crc16(tandem_bytes bytes) {
    unsigned crc = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned top = (crc >> 8 ^ ((const unsigned char *)bytes.data)[i]) & 0xff;
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xffff;
    }
    return crc;
}

unsigned tandem_slot_of(tandem_bytes key) {
    const char *text = key.data, *opening = memchr(text, '{', key.size);
    const char *closing =
        opening ? memchr(opening, '}', (size_t)(text + key.size - opening)) : NULL;
    if (closing && closing > opening + 1)
        key = (tandem_bytes){opening + 1, (size_t)(closing - opening - 1)};
    return crc16(key) % TANDEM_SLOT_COUNT;
}

static uint32_t tags[TANDEM_SLOT_COUNT]; /* each plus one */

static void find_tags(void) {
    for (uint32_t number = 0, found = 0; found < TANDEM_SLOT_COUNT; number++) {
        char digits[TANDEM_DECIMAL_SIZE];
        uint32_t *tag = &tags[tandem_slot_of(tandem_decimal(number, digits))];
        if (*tag) continue;
        *tag = number + 1;
        found++;
    }
}

void tandem_slot_add_tag(tandem_builder *out, unsigned slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tags);
    tandem_builder_add_char(out, '{');
    tandem_builder_add_decimal(out, tags[slot] - 1);
    tandem_builder_add_char(out, '}');
}
