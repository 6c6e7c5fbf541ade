/* Records. No fuzzer would guess a checksum, so the input also describes a record to write:
 *
 *     control bytes | the names of stamps, each followed by '|' | the value */
#include "fuzz/target.h"
#include "wire/record.h"

#define KEY tandem_str("k:key")

typedef struct controls {
    uint8_t not_found, miscount, raw_stamps, damage_at, damage, cut;
} controls;

const char *const fuzz_examples[] = {"000000r|value", "100310r|t:tag|n/5/lists|",
                                     "000Az9r{1}|k/1/a:inner|t:|a longer value than the last",
                                     NULL};

static void check_stamps(tandem_record record) {
    tandem_bytes name;
    tandem_token token;
    while (tandem_record_next_stamp(&record.stamps, &name, &token)) record.stamp_count--;
    REQUIRE(!record.stamp_count && !record.stamps.size);
}

/* Whatever parses is written back as the same bytes. */
static bool parses(tandem_bytes bytes) {
    tandem_record record;
    uint64_t version = tandem_record_version(bytes);
    tandem_record_checksum(bytes);
    if (!tandem_record_parse(bytes, KEY, &record)) return false;
    REQUIRE(version == record.version);
    check_stamps(record);
    REQUIRE(tandem_record_size(&record) == bytes.size && !(record.not_found && record.value.size));
    char *again = allocate(bytes.size);
    tandem_record_write(&record, KEY, again);
    REQUIRE(memcmp(again, bytes.data, bytes.size) == 0);
    free(again);
    return true;
}

static tandem_record describe(controls control, tandem_bytes rest, tandem_builder *stamps) {
    tandem_record record = {.not_found = control.not_found & 1,
                            .format = (tandem_format)(control.not_found >> 1 & 7),
                            .schema = control.damage,
                            .made_ms = (uint64_t)control.damage_at << 56,
                            .ttl_ms = 1 + control.cut,
                            .version = (uint64_t)control.cut << control.damage % 57,
                            .stamp_count = control.miscount > 'a' ? control.miscount % 4 : 0};
    for (const char *bar; (bar = memchr(rest.data, '|', rest.size)); record.stamp_count++) {
        tandem_bytes name = {rest.data, (size_t)(bar - (const char *)rest.data)};
        if (control.raw_stamps >> record.stamp_count % 8 & 1 && control.raw_stamps > 'a')
            tandem_builder_add(stamps, name);
        else
            tandem_record_add_stamp(stamps, name, &(tandem_token){"token"});
        rest = tandem_bytes_after(rest, name.size + 1);
    }
    record.stamps = tandem_builder_bytes(stamps);
    record.value = rest;
    return record;
}

bool fuzz_one(tandem_bytes input) {
    controls control;
    parses(input);
    if (input.size < sizeof control) return false;
    memcpy(&control, input.data, sizeof control);

    tandem_builder stamps = {0};
    tandem_record record = describe(control, tandem_bytes_after(input, sizeof control), &stamps);
    size_t size = tandem_record_size(&record);
    uint8_t *written = allocate(size);
    tandem_record_write(&record, KEY, (char *)written);
    bool taken = parses((tandem_bytes){written, size});

    REQUIRE(!parses((tandem_bytes){written, control.cut % size}));
    written[control.damage_at % size] ^= control.damage;
    REQUIRE(!control.damage || !parses((tandem_bytes){written, size}));
    free(written);
    tandem_builder_free(&stamps);
    return taken;
}
