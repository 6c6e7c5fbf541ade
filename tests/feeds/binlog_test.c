/* The binary log's decoders, on statements and on bytes that no server would send. */
#include "feeds/capture/mysql/rows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <zlib.h>

#include <cmocka.h>

#define BYTES(literal) ((tandem_bytes){(literal), sizeof(literal) - 1})

static sql_scanner scan(const char *sql) {
    return tandem_sql_scan(&(binlog_query){BYTES("shop"), tandem_str(sql), .has_escapes = true});
}

static void a_statement_is_harmless_only_if_it_is_known_to_be(void **state) {
    (void)state;
    static const struct {
        const char *sql;
        sql_effect effect;
    } cases[] = {
        {"ROLLBACK TO `s`", SQL_NOTHING},
        {"ROLLBACK", SQL_FINISH},
        {"# a dummy event", SQL_NOTHING},
        {"CREATE DEFINER=`table`@`%` TRIGGER t AFTER DELETE ON users", SQL_NOTHING},
        {"DROP /*!40005 TEMPORARY */ TABLE IF EXISTS `users`", SQL_NOTHING},
        {"CREATE DATABASE shop", SQL_NOTHING},
        {"CREATE OR REPLACE DATABASE shop", SQL_DROP_DATABASE},
        {"SET STATEMENT lock_wait_timeout=1 FOR TRUNCATE users", SQL_ANY_TABLE},
        {"/*M!100100 ALTER */ ONLINE TABLE users DROP INDEX i", SQL_ANY_TABLE},
        {"CREATE TEMPORARY TABLE t AS SELECT f()", SQL_ANYTHING},
        {"ANALYZE UPDATE users SET a = 1", SQL_ANYTHING},
        {"SELECT `shop`.`f`()", SQL_ANYTHING},
        {"INSERT INTO mysql.rds_heartbeat2(id, value) VALUES (1, 2)", SQL_NOTHING},
        {"DELETE FROM mysql.rds_sysinfo", SQL_NOTHING},
        {"INSERT INTO rds_users VALUES (1)", SQL_ANYTHING},
        {"CREATE NOVELTY", SQL_ANYTHING},
        {"'", SQL_ANYTHING},
    };
    for (size_t i = 0; i < TANDEM_COUNT(cases); i++) {
        sql_scanner scanner = scan(cases[i].sql);
        if (tandem_sql_classify(&scanner) != cases[i].effect) fail_msg("%s", cases[i].sql);
    }
}

static void names_lose_their_quotes(void **state) {
    (void)state;
    sql_scanner scanner = scan("'a\\'b' `x``\\`.`y.z`, 1st");
    binlog_name name;
    assert_true(tandem_sql_next_table(&scanner, &name));
    assert_string_equal(name.schema, "x`\\");
    assert_string_equal(name.table, "y.z");
    assert_true(tandem_sql_next_table(&scanner, &name));
    assert_string_equal(name.schema, "shop");
    assert_string_equal(name.table, "1st");
    assert_false(tandem_sql_next_table(&scanner, &name));
}

static void any_flipped_bit_or_cut_fails_an_events_checksum(void **state) {
    (void)state;
    uint8_t whole[31] = {[4] = BINLOG_XID, [9] = sizeof whole};
    uLong checksum = crc32(0, whole, sizeof whole - 4);
    for (size_t i = 0; i < 4; i++) whole[sizeof whole - 4 + i] = (uint8_t)(checksum >> 8 * i);
    binlog_event event;
    for (size_t size = 0; size <= sizeof whole; size++)
        assert_int_equal(
            tandem_binlog_event_parse((tandem_bytes){whole, size}, &(bool){true}, &event),
            size == sizeof whole);
    for (size_t bit = 0; bit < 8 * sizeof whole; bit++) {
        whole[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(
            tandem_binlog_event_parse((tandem_bytes){whole, sizeof whole}, &(bool){true}, &event));
        whole[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

/* An int, a varchar(9), a decimal(4, 2) and an enum, and a row of them. */
#define MAP BYTES("\1\0\0\0\0\0\1\0\1s\0\1t\0\4\3\x0f\xf6\xfe\6\x09\0\4\2\xf7\1\0")
#define ROWS BYTES("\1\0\0\0\0\0\1\0\2\0\4\x0f\0\xf9\xff\xff\xff\2hi\x81\x32\2")

static tandem_status join_cells(void *text, const tandem_change *change) {
    const tandem_cell *cells = change->after ? change->after : change->before;
    for (size_t i = 0; i < change->column_count; i++) {
        tandem_builder_add(text, cells[i].bytes);
        tandem_builder_add_char(text, '|');
    }
    return TANDEM_OK;
}

static tandem_status decode(uint8_t type, tandem_bytes map_body, tandem_bytes rows_body,
                            tandem_builder *text) {
    static const char *const types[] = {"int", "varchar", "decimal", "enum"};
    binlog_column columns[TANDEM_COUNT(types)];
    for (size_t i = 0; i < TANDEM_COUNT(types); i++) {
        columns[i] = (binlog_column){.name = "c", .is_used = true};
        tandem_binlog_format_init(&columns[i].format, types[i], BYTES("enum('a','b')"), "utf8");
    }
    binlog_table table = {.columns = columns, .column_count = TANDEM_COUNT(types)};
    binlog_map map;
    binlog_rows rows;
    binlog_rows_scratch scratch = {0};
    binlog_rows_job job = {&map, &table, &scratch, join_cells, .context = text};
    assert_true(tandem_binlog_rows_identify(&(binlog_event){type, .body = rows_body}, &rows));
    tandem_status status = tandem_binlog_map_parse(map_body, &map)
                               ? tandem_binlog_rows_read(&rows, &job)
                               : TANDEM_NOT_FOUND;
    tandem_binlog_rows_scratch_free(&scratch);
    for (size_t i = 0; i < TANDEM_COUNT(types); i++) tandem_binlog_format_free(&columns[i].format);
    return status;
}

static void a_row_that_is_cut_short_gives_no_change(void **state) {
    (void)state;
    tandem_builder text = {0};
    for (tandem_bytes rows = ROWS; rows.size--;)
        assert_int_equal(decode(BINLOG_ROWS_V2, MAP, rows, &text), TANDEM_NOT_FOUND);
    assert_int_equal(decode(BINLOG_ROWS_V2, MAP, ROWS, &text), TANDEM_OK);
    assert_string_equal(text.buffer.data, "-7|hi|1.50|b|");
    tandem_builder_free(&text);
}

/* A copy of its exact size, so that a sanitizer sees any read past it. */
static tandem_bytes mutate(tandem_bytes bytes, size_t index, unsigned value) {
    uint8_t *copy = malloc(bytes.size);
    assert_non_null(copy);
    memcpy(copy, bytes.data, bytes.size);
    if (index < bytes.size) copy[index] = (uint8_t)value;
    return (tandem_bytes){copy, bytes.size};
}

static void rows_with_any_byte_changed_are_read_or_refused(void **state) {
    (void)state;
    static const uint8_t types[] = {BINLOG_ROWS_V2, BINLOG_PARTIAL_UPDATE, BINLOG_DEFLATED_ROWS_V2};
    tandem_builder text = {0};
    for (size_t i = 0; i < (MAP.size + ROWS.size) * 256; i++) {
        tandem_bytes map = mutate(MAP, i / 256, i % 256);
        tandem_bytes rows = mutate(ROWS, i / 256 - MAP.size, i % 256);
        for (size_t j = 0; j < sizeof types; j++) {
            tandem_builder_reset(&text);
            tandem_status status = decode(types[j], map, rows, &text);
            assert_true(status == TANDEM_OK || status == TANDEM_NOT_FOUND);
        }
        free((void *)map.data);
        free((void *)rows.data);
    }
    tandem_builder_free(&text);
}

static tandem_status count_event(void *count, const binlog_event *event) {
    *(size_t *)count += event->type == BINLOG_XID;
    return TANDEM_OK;
}

static void a_payload_that_ends_inside_an_event_is_refused(void **state) {
    (void)state;
    const uint8_t body[1 + 20] = {[1 + 4] = BINLOG_XID, [1 + 9] = 20};
    size_t count = 0;
    for (size_t size = 2; size <= sizeof body; size++)
        assert_int_equal(
            tandem_binlog_unpack(&(binlog_event){.body = {body, size}}, count_event, &count),
            size == sizeof body ? TANDEM_OK : TANDEM_INVALID);
    assert_int_equal(count, 1);
    binlog_event not_zstd = {.body = BYTES("\2\1\0\0this is not zstd")};
    assert_int_equal(tandem_binlog_unpack(&not_zstd, count_event, &count), TANDEM_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_statement_is_harmless_only_if_it_is_known_to_be),
        cmocka_unit_test(names_lose_their_quotes),
        cmocka_unit_test(any_flipped_bit_or_cut_fails_an_events_checksum),
        cmocka_unit_test(a_row_that_is_cut_short_gives_no_change),
        cmocka_unit_test(rows_with_any_byte_changed_are_read_or_refused),
        cmocka_unit_test(a_payload_that_ends_inside_an_event_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
