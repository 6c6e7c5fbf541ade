/* Reading what PostgreSQL sends: its messages, and its snapshots. */
#include "base/unit.h"
#include "feeds/capture/postgres/relation.h"
#include "feeds/capture/postgres/snapshot.h"

#include <stdlib.h>

#define ZEROS "\0\0\0\0\0\0\0\0"
#define LITERAL(text) {text, sizeof(text) - 1}
#define CHANGE(text) LITERAL("w" ZEROS ZEROS ZEROS text)
#define SEVEN "\0\0\0\7"
#define ROW "\0\2t\0\0\0\0015t\0\0\0\1t"

enum { RELATION, KEY_UPDATE };
static const tandem_bytes samples[] = {
    [RELATION] = CHANGE("R" SEVEN "public\0users\0d\0\2"
                        "\1id\0\0\0\0\27\377\377\377\377"
                        "\0ok\0\0\0\0\20\377\377\377\377"),
    [KEY_UPDATE] = CHANGE("U" SEVEN "K\0\2t\0\0\0\0014nN" ROW),
    CHANGE("U" SEVEN "N\0\2un"),
    CHANGE("I" SEVEN "N" ROW),
    CHANGE("D" SEVEN "O" ROW),
    CHANGE("T\0\0\0\2\0" SEVEN SEVEN),
    CHANGE("B" ZEROS ZEROS SEVEN),
    CHANGE("C\0" ZEROS ZEROS ZEROS),
    LITERAL("k" ZEROS ZEROS "\1"),
};

static tandem_pg_relation *learn_users(void) {
    tandem_pg_relation *relations = NULL;
    tandem_pg_message message;
    assert_true(tandem_pg_decode(samples[RELATION], &message));
    assert_int_equal(tandem_pg_relations_learn(&relations, NULL, &message), TANDEM_OK);
    return relations;
}

static void a_null_beside_the_old_key_is_unknown(void **state) {
    (void)state;
    tandem_pg_relation *relations = learn_users();
    tandem_pg_message message;
    tandem_change change;
    assert_true(tandem_pg_decode(samples[KEY_UPDATE], &message));
    assert_true(tandem_pg_relations_read(relations, 7, &message, &change));
    assert_true(tandem_bytes_equal(change.before[0].bytes, tandem_str("4")));
    assert_int_equal(change.before[1].state, TANDEM_CELL_UNKNOWN);
    assert_true(tandem_bytes_equal(change.after[1].bytes, tandem_str("1")));

    assert_false(tandem_pg_relations_read(relations, 8, &message, &change));
    assert_true(tandem_pg_decode((tandem_bytes)CHANGE("I" SEVEN "N\0\3nnn"), &message));
    assert_false(tandem_pg_relations_read(relations, 7, &message, &change));
    tandem_pg_relations_free(&relations);
}

/* Of exactly that size, so that a sanitizer sees any read beyond it. */
static char *copy_of(tandem_bytes bytes, size_t size) {
    char *copy = calloc(size + !size, 1);
    assert_non_null(copy);
    return memcpy(copy, bytes.data, tandem_min(size, bytes.size));
}

static void a_message_of_any_other_length_is_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < TANDEM_COUNT(samples); i++) {
        for (size_t size = 0; size <= samples[i].size + 1; size++) {
            char *copy = copy_of(samples[i], size);
            tandem_pg_message message;
            assert_int_equal(tandem_pg_decode((tandem_bytes){copy, size}, &message),
                             size == samples[i].size);
            free(copy);
        }
    }
}

static void assert_within(tandem_bytes part, tandem_bytes whole) {
    size_t offset = (uintptr_t)part.data - (uintptr_t)whole.data;
    assert_true(!part.size || (offset <= whole.size && part.size <= whole.size - offset));
}

static void check_parts(tandem_pg_message *message, tandem_bytes whole) {
    for (size_t i = 0; message->kind == TANDEM_PG_RELATION && i < message->items.count; i++)
        assert_within(tandem_pg_take_column(&message->items).name, whole);
    for (size_t i = 0; i < message->old_row.count; i++)
        assert_within(tandem_pg_take_cell(&message->old_row).bytes, whole);
    for (size_t i = 0; i < message->new_row.count; i++)
        assert_within(tandem_pg_take_cell(&message->new_row).bytes, whole);
}

static void a_damaged_message_never_points_outside_itself(void **state) {
    (void)state;
    for (size_t i = 0; i < TANDEM_COUNT(samples); i++) {
        char *copy = copy_of(samples[i], samples[i].size);
        tandem_bytes whole = {copy, samples[i].size};
        for (size_t at = 0; at < whole.size; at++) {
            for (int turn = 0; turn <= UINT8_MAX; turn++) {
                copy[at] = (char)(copy[at] + 1);
                tandem_pg_message message;
                if (tandem_pg_decode(whole, &message)) check_parts(&message, whole);
            }
        }
        free(copy);
    }
}

static void a_snapshot_sees_what_had_ended_across_an_epoch(void **state) {
    (void)state;
    tandem_pg_snapshot snapshot = {0};
    assert_false(tandem_pg_snapshot_sees(&snapshot, UINT32_MAX));
    /* From 2^33 - 2 to 2^33 + 6. */
    assert_int_equal(
        tandem_pg_snapshot_parse(&snapshot, "8589934590:8589934598:8589934590,8589934596"),
        TANDEM_OK);
    const uint32_t seen[] = {UINT32_MAX - 2, UINT32_MAX, 3, 5},
                   unseen[] = {UINT32_MAX - 1, 4, 6, 7};
    for (size_t i = 0; i < TANDEM_COUNT(seen); i++) {
        assert_true(tandem_pg_snapshot_sees(&snapshot, seen[i]));
        assert_false(tandem_pg_snapshot_sees(&snapshot, unseen[i]));
    }
    assert_int_equal(tandem_pg_snapshot_parse(&snapshot, "9:9:"), TANDEM_OK);
    assert_true(tandem_pg_snapshot_sees(&snapshot, 4));

    const char *const unreadable[] = {"", "9", "9:9", "9:9:x", "9:9:7;8"};
    for (size_t i = 0; i < TANDEM_COUNT(unreadable); i++) {
        assert_int_equal(tandem_pg_snapshot_parse(&snapshot, unreadable[i]), TANDEM_UNAVAILABLE);
        assert_false(tandem_pg_snapshot_sees(&snapshot, 4));
    }
    free(snapshot.running.all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_null_beside_the_old_key_is_unknown),
        cmocka_unit_test(a_message_of_any_other_length_is_refused),
        cmocka_unit_test(a_damaged_message_never_points_outside_itself),
        cmocka_unit_test(a_snapshot_sees_what_had_ended_across_an_epoch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
