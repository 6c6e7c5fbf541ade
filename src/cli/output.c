#include "cli/output.h"

#include <openssl/asn1.h>
#include <openssl/evp.h>
#include <stdlib.h>

static bool is_readable(unsigned long code) {
    static const unsigned long hidden[][2] = {
        {0, 0x1f},        {0x7f, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},
        {0x180e, 0x180e}, {0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f},
        {0xd800, 0xdfff}, {0xfeff, 0xfeff}, {0xfff9, 0xffff}, {0xe0000, 0xe007f},
    };
    for (size_t i = 0; i < TANDEM_COUNT(hidden) && code >= hidden[i][0]; i++)
        if (code <= hidden[i][1]) return false;
    return code <= 0x10ffff;
}

void cli_print_bytes(FILE *out, tandem_bytes bytes) {
    while (bytes.size) {
        const unsigned char *at = bytes.data;
        unsigned long code = 0;
        int width = UTF8_getc(at, (int)tandem_min(bytes.size, 4), &code);
        bool is_plain = width > 0 && is_readable(code);
        size_t size = is_plain ? (size_t)width : 1;
        if (*at == '\\') fputc('\\', out);
        if (is_plain)
            fwrite(at, 1, size, out);
        else
            fprintf(out, "\\x%02x", *at);
        bytes = tandem_bytes_after(bytes, size);
    }
}

json_t *cli_json_bytes(tandem_bytes bytes) {
    json_t *value = json_stringn(bytes.size ? bytes.data : "", bytes.size);
    if (value) return value;
    unsigned char *encoded = malloc((bytes.size + 2) / 3 * 4 + 1);
    if (!encoded) return NULL;
    EVP_EncodeBlock(encoded, bytes.data, (int)bytes.size);
    value = json_pack("{ss}", "base64", encoded);
    free(encoded);
    return value;
}

int cli_print_json(json_t *value) {
    if (!value) return cli_fail(CLI_FAILED, "out of memory");
    json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    json_decref(value);
    putchar('\n');
    return 0;
}
