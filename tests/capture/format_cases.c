/* The file's format. version1.cap was written by release 0.1.0, and must never be made again. */
#include "rig.h"
#include "wire/capture.h"

#include <endian.h>

#define ALL_OF_VERSION_1 "rA:7BCD rA:7BCD rE:1B? sE:3B iA tD tC c"

typedef struct sample {
    char bytes[1024];
    size_t size;
} sample;

static sample version_1(void) {
    sample file;
    FILE *in = fopen(VERSION_1, "re");
    REQUIRE(in);
    file.size = fread(file.bytes, 1, sizeof file.bytes, in);
    fclose(in);
    return file;
}

static void add_resealed(rig *r, sample *file) {
    uint64_t checksum = htole64(tandem_capture_checksum((tandem_bytes){file->bytes, file->size}));
    memcpy(file->bytes + offsetof(tandem_capture_header, checksum), &checksum, sizeof checksum);
    write_file(r, "a", (tandem_bytes){file->bytes, file->size});
}

static void version_1_still_opens(void **state) {
    rig *r = *state;
    sample file = version_1();
    write_file(r, "w", (tandem_bytes){file.bytes, file.size});
    assert_ok(read_back(r));
    assert_string_equal(transcript(r), ALL_OF_VERSION_1);
    assert_int_equal(r->read.requests[3].ttl_ms, 50000);
    assert_string_equal(r->read.facts.caveat, "");
}

/* Or instances of two releases could not share a capture. */
static void a_name_has_the_id_that_it_had_in_version_1(void **state) {
    rig *r = *state;
    version_1_still_opens(state);
    tandem_cache *cache = open_cache(r);
    assert_ok(tandem_invalidate(cache, tandem_str("key")));
    tandem_close(cache);
    assert_ok(read_back(r));
    assert_string_equal(transcript(r), ALL_OF_VERSION_1 " iE");
}

static void names_are_disguised_by_siphash(void **state) {
    (void)state; /* the vector of the reference implementation for a message of 8 bytes */
    const uint64_t key[] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
    assert_int_equal(tandem_capture_disguise(key, 0x0706050403020100), 0x93f5f5799a932462);
}

static void a_block_that_is_cut_short_is_skipped_with_a_warning(void **state) {
    rig *r = *state;
    sample file = version_1();
    for (size_t cut = TANDEM_CAPTURE_MAGIC_SIZE; cut < file.size; cut += 37) {
        write_file(r, "w", (tandem_bytes){file.bytes, cut});
        assert_int_equal(read_back(r), TANDEM_INVALID);
        write_file(r, "a", (tandem_bytes){file.bytes, file.size});
        write_file(r, "a", (tandem_bytes){file.bytes, cut});
        assert_ok(read_back(r));
        assert_string_equal(transcript(r), ALL_OF_VERSION_1);
        char warning[32];
        assert_has(r->read.facts.caveat, FORMAT(warning, " %zu bytes", 2 * cut));
    }
}

static void files_that_were_joined_are_merged_by_time(void **state) {
    rig *r = *state;
    sample later = version_1(), earlier = later;
    for (size_t at = sizeof(tandem_capture_header), i = 0; at < later.size; i++) {
        tandem_capture_event event;
        memcpy(&event, later.bytes + at, sizeof event);
        tandem_capture_swap_event(&event);
        memcpy(earlier.bytes + at, &(uint64_t){htole64(2 * i)}, 8);
        memcpy(later.bytes + at, &(uint64_t){htole64(2 * i + 1)}, 8);
        at += tandem_capture_event_size(&event);
    }
    later.bytes[offsetof(tandem_capture_header, instance)] ^= 1;
    add_resealed(r, &later);
    add_resealed(r, &earlier);
    assert_ok(read_back(r));
    assert_int_equal(r->read.count, 16);
    for (size_t i = 0; i < 16; i++) assert_int_equal(r->read.requests[i].client, i % 2 == 0);
}

static void a_newer_version_is_refused_by_name(void **state) {
    rig *r = *state;
    sample file = version_1();
    file.bytes[offsetof(tandem_capture_header, version)] = 2;
    add_resealed(r, &file);
    assert_int_equal(read_back(r), TANDEM_INVALID);
    assert_has(tandem_last_error(), "version 2, which needs a newer tandem");
}

/* The checksum is mended each time, so that the damage gets past it. */
static void no_byte_of_a_block_can_lead_the_reader_astray(void **state) {
    rig *r = *state;
    for (size_t at = offsetof(tandem_capture_header, size); at < 176; at++) {
        sample file = version_1();
        file.bytes[at] ^= (char)0xa5;
        write_file(r, "w", tandem_str(""));
        add_resealed(r, &file);
        if (read_back(r) == TANDEM_OK)
            assert_in_range(r->read.count, 1, 8);
        else
            assert_has(tandem_last_error(), r->path);
    }
}

int test_format(void) {
    const struct CMUnitTest tests[] = {
        TEST(version_1_still_opens),
        TEST(a_name_has_the_id_that_it_had_in_version_1),
        TEST(names_are_disguised_by_siphash),
        TEST(a_block_that_is_cut_short_is_skipped_with_a_warning),
        TEST(files_that_were_joined_are_merged_by_time),
        TEST(a_newer_version_is_refused_by_name),
        TEST(no_byte_of_a_block_can_lead_the_reader_astray),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
