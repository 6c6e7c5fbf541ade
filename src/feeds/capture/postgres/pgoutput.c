#include "feeds/capture/postgres/pgoutput.h"

/* Reading past the end, or anything else that is wrong, leaves `rest` as this from then on. */
static const tandem_bytes broken = {0};

static tandem_bytes take_bytes(tandem_bytes *rest, size_t size) {
    if (!rest->data || size > rest->size) return *rest = broken;
    tandem_bytes taken = {rest->data, size};
    *rest = tandem_bytes_after(*rest, size);
    return taken;
}

static uint64_t take_number(tandem_bytes *rest, size_t size) {
    tandem_bytes bytes = take_bytes(rest, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++) number = number << 8 | ((const uint8_t *)bytes.data)[i];
    return number;
}

static char take_letter(tandem_bytes *rest) { return (char)take_number(rest, 1); }
static uint32_t take_word(tandem_bytes *rest) { return (uint32_t)take_number(rest, 4); }

static tandem_bytes take_string(tandem_bytes *rest) {
    tandem_bytes text = take_bytes(rest, rest->data ? strnlen(rest->data, rest->size) : 0);
    take_bytes(rest, 1);
    return text;
}

tandem_pg_column tandem_pg_take_column(tandem_pg_list *columns) {
    tandem_pg_column column = {.is_key = take_number(&columns->rest, 1) & 1};
    column.name = take_string(&columns->rest);
    column.type = take_word(&columns->rest);
    take_word(&columns->rest); /* the type's modifier */
    return column;
}

tandem_cell tandem_pg_take_cell(tandem_pg_list *row) {
    char letter = take_letter(&row->rest);
    if (letter == 'n') return (tandem_cell){.state = TANDEM_CELL_NULL};
    if (letter == 'u') return (tandem_cell){.state = TANDEM_CELL_UNCHANGED};
    if (letter != 't') row->rest = broken;
    size_t size = take_word(&row->rest);
    return (tandem_cell){TANDEM_CELL_TEXT, take_bytes(&row->rest, size)};
}

uint32_t tandem_pg_take_relation(tandem_pg_list *relations) { return take_word(&relations->rest); }

static void skip_column(tandem_pg_list *list) { tandem_pg_take_column(list); }
static void skip_cell(tandem_pg_list *list) { tandem_pg_take_cell(list); }

static tandem_pg_list take_list(tandem_bytes *rest, void (*skip)(tandem_pg_list *)) {
    tandem_pg_list list = {.count = take_number(rest, 2)};
    list.rest = *rest;
    tandem_pg_list walked = list;
    for (size_t i = 0; i < list.count && walked.rest.data; i++) skip(&walked);
    *rest = walked.rest;
    return list;
}

static void take_relation(tandem_bytes *rest, tandem_pg_message *message) {
    message->relation = take_word(rest);
    message->schema = take_string(rest);
    message->table = take_string(rest);
    take_letter(rest); /* the kind of replica identity */
    message->items = take_list(rest, skip_column);
}

static void take_rows(tandem_bytes *rest, tandem_pg_message *message) {
    message->relation = take_word(rest);
    char letter = take_letter(rest);
    if (message->kind != TANDEM_PG_INSERT && (letter == 'K' || letter == 'O')) {
        message->old_kind = letter;
        message->old_row = take_list(rest, skip_cell);
        if (message->kind == TANDEM_PG_DELETE) return;
        letter = take_letter(rest);
    }
    if (letter != 'N' || message->kind == TANDEM_PG_DELETE) *rest = broken;
    message->new_row = take_list(rest, skip_cell);
}

static void take_truncation(tandem_bytes *rest, tandem_pg_message *message) {
    size_t count = take_word(rest);
    take_letter(rest); /* CASCADE and RESTART IDENTITY */
    if (count > rest->size / sizeof(uint32_t)) *rest = broken;
    message->items = (tandem_pg_list){count, take_bytes(rest, count * sizeof(uint32_t))};
}

static void take_payload(tandem_bytes *rest, tandem_pg_message *message) {
    message->kind = take_letter(rest);
    switch (message->kind) {
    case TANDEM_PG_BEGIN:
        take_bytes(rest, 8); /* where its commit starts */
        message->committed_us = take_number(rest, 8);
        message->xid = take_word(rest);
        break;
    case TANDEM_PG_COMMIT:
        take_bytes(rest, 1 + 8); /* flags, and where it starts */
        message->lsn = take_number(rest, 8);
        take_bytes(rest, 8); /* its time */
        break;
    case TANDEM_PG_RELATION:
        take_relation(rest, message);
        break;
    case TANDEM_PG_INSERT:
    case TANDEM_PG_UPDATE:
    case TANDEM_PG_DELETE:
        take_rows(rest, message);
        break;
    case TANDEM_PG_TRUNCATE:
        take_truncation(rest, message);
        break;
    case TANDEM_PG_TYPE:
    case TANDEM_PG_ORIGIN:
        take_bytes(rest, rest->size);
        break;
    default:
        *rest = broken;
    }
}

bool tandem_pg_decode(tandem_bytes bytes, tandem_pg_message *message) {
    *message = (tandem_pg_message){.kind = TANDEM_PG_KEEPALIVE};
    char envelope = take_letter(&bytes);
    if (envelope == 'w') {
        take_bytes(&bytes, 8 + 8 + 8); /* two positions, and when it was sent */
        take_payload(&bytes, message);
    } else if (envelope == TANDEM_PG_KEEPALIVE) {
        message->lsn = take_number(&bytes, 8);
        take_bytes(&bytes, 8); /* when it was sent */
        message->wants_reply = take_number(&bytes, 1);
    } else {
        return false;
    }
    return bytes.data && !bytes.size;
}
