#include "wire/message.h"

#include <stdio.h>

enum { POSITION = 'p', REPEATS = 'r', EARLY = 'e', SENDER = 's', LONGEST_SIZE_DIGITS = 4 };

static void add_attribute(tandem_builder *out, char letter, tandem_bytes value) {
    tandem_builder_add(out, (tandem_bytes){(char[]){'+', letter}, 2});
    tandem_builder_add_decimal(out, value.size);
    tandem_builder_add_char(out, ':');
    tandem_builder_add(out, value);
}

void tandem_wire_attributes(tandem_builder *out, tandem_attributes attributes) {
    if (attributes.position.size) add_attribute(out, POSITION, attributes.position);
    if (attributes.repeats) add_attribute(out, REPEATS, tandem_str(""));
    if (attributes.early) add_attribute(out, EARLY, tandem_str(""));
}

void tandem_wire_signature(char signature[TANDEM_SIGNATURE_SIZE],
                           const tandem_process_name *sender) {
    (void)snprintf(signature, TANDEM_SIGNATURE_SIZE, "+%c%u:%s", SENDER,
                   (unsigned char)strlen(sender->text), sender->text);
}

/* Takes the attribute at the start of `rest`. */
static bool take_attribute(tandem_bytes *rest, tandem_attributes *attributes) {
    const char *text = rest->data;
    size_t at = 2, size = 0;
    for (; at < rest->size && at < 2 + LONGEST_SIZE_DIGITS && text[at] >= '0' && text[at] <= '9';
         at++)
        size = size * 10 + (size_t)(text[at] - '0');
    if (at == 2 || at == rest->size || text[at] != ':' || size >= rest->size - at) return false;
    if (text[1] == POSITION && size <= TANDEM_MAX_POSITION_SIZE)
        attributes->position = (tandem_bytes){text + at + 1, size};
    if (text[1] == SENDER) attributes->sender = (tandem_bytes){text + at + 1, size};
    attributes->early |= text[1] == EARLY;
    attributes->repeats |= text[1] == REPEATS;
    *rest = tandem_bytes_after(*rest, at + 1 + size);
    return true;
}

bool tandem_wire_parse_message(tandem_bytes bytes, tandem_message *message) {
    *message = (tandem_message){0};
    if (!bytes.size || *(const char *)bytes.data != TANDEM_MESSAGE_VERSION) return false;
    message->name = tandem_bytes_after(bytes, 1);
    while (tandem_bytes_start_with(message->name, tandem_str("+")))
        if (!take_attribute(&message->name, &message->attributes)) return false;
    tandem_name_parts parts;
    if (!tandem_wire_parse_name(message->name, &parts)) return false;
    message->kind = parts.kind;
    return true;
}
