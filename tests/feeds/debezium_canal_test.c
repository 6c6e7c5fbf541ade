/* Reading JSON events. In these, ' stands for a double quote and ` for a single one. */
#include "feeds/capture/json_decoder.h"
#include "feeds/capture/json_input.h"
#include "rules_support.h"

typedef struct fixture {
    tandem_rules *rules;
    tandem_json_decoder decoder;
    transcript out;
} fixture;

static tandem_status take(void *context, const tandem_change *change, int64_t committed_us) {
    (void)committed_us;
    fixture *f = context;
    return tandem_rules_apply(f->rules, change, write_event, &f->out);
}

static int set_up(void **state) {
    fixture *f = *state = allocate(sizeof *f);
    f->rules = load_rules(
        "rules:\n"
        "- {table: shop.users, columns: [name], exact_nulls: true,\n"
        "   types: &types {id: integer, team: integer}, invalidate: &both [\n"
        "   {key: 'u{id}', fallback_tag: users}, {tag: 't{team|-}', fallback_tag: teams}]}\n"
        "- {table: keyed, replica_identity: [id], columns: [name], invalidate: *both,\n"
        "   types: *types, exact_nulls: true}\n"
        "- {table: whole, replica_identity: full, columns: [name], invalidate: *both,\n"
        "   types: *types, exact_nulls: true}\n"
        "- {table: vals, fallback_tag: opaque, invalidate: [key: '<{x}>']}\n"
        "- {table: typed, types: {d: date, b: binary, n: decimal(2), c: char}, fallback_tag: typed,"
        "   invalidate: [key: '{d} {b} {n} <{c}>']}");
    f->decoder = (tandem_json_decoder){.rules = f->rules, .take = take, .context = f};
    return 0;
}

static void use_rules(fixture *f, const char *yaml) {
    tandem_rules_free(f->rules);
    f->decoder.rules = f->rules = load_rules(yaml);
}

static int tear_down(void **state) {
    fixture *f = *state;
    tandem_json_decoder_free(&f->decoder);
    tandem_rules_free(f->rules);
    free(f);
    return 0;
}

static const char *decode(fixture *f, const char *key, const char *event) {
    char text[2048];
    FORMAT(text, "%s%s", key, event);
    for (char *at = text; *at; at++) *at = (char)(*at == '\'' ? '"' : *at == '`' ? '\'' : *at);
    f->out.size = 0;
    f->out.text[0] = '\0';
    tandem_status status = tandem_json_decode(&f->decoder, (tandem_bytes){text, strlen(key)},
                                              tandem_str(text + strlen(key)));
    if (status != TANDEM_OK) write_down(&f->out, " (%s)", tandem_last_error());
    return f->out.text;
}
#define CHECK(event, events) assert_string_equal(decode(*state, "", event), events)
#define CHECK_KEYED(event, events)                                                                 \
    assert_string_equal(decode(*state, "{'schema':{},'payload':{'id':1}}", event), events)

#define EVENT(source, table, op, before, after)                                                    \
    "{'before':" before ",'after':" after ",'source':{" source ",'table':'" table "'},'op':'" op   \
    "'}"
#define MYSQL(...) EVENT("'connector':'mysql','db':'shop'", __VA_ARGS__)
#define POSTGRES(...) EVENT("'connector':'postgresql','db':'x','schema':'shop'", __VA_ARGS__)
#define WRAPPED(fields, payload)                                                                   \
    "{'schema':{'type':'struct','fields':[{'field':'before','fields':[" fields                     \
    "]},{'field':'after','fields':[" fields "]}]},'payload':" payload "}"
#define ROW(id, team, name) "{'id':" #id ",'team':" #team ",'name':" name "}"
#define USERS "tag users!, tag teams!"
#define EVERYTHING USERS ", " USERS ", " USERS ", tag opaque!, tag typed!"

static void debezium_rows_are_read_with_and_without_the_envelope(void **state) {
    CHECK(MYSQL("users", "c", "null", ROW(1, 8, "'a'")), "key u1, tag t8");
    CHECK(MYSQL("users", "u", ROW(1, 0, "''"), ROW(1, 9, "''")), "key u1, tag t0, tag t9");
    CHECK(MYSQL("users", "u", ROW(1, 8, "'a'"), ROW(1, 8, "'a'")), "");
    CHECK(MYSQL("users", "u", "null", ROW(1, 8, "'a'")), "tag users!, key u1, tag teams!, tag t8");
    for (int again = 0; again < 2; again++)
        CHECK(WRAPPED("", MYSQL("users", "d", ROW(1, null, "'a'"), "null")), "key u1, tag t-");
    CHECK("{'payload':" MYSQL("users", "t", "null", "null") ",'schema':null}", USERS);
    CHECK(MYSQL("others", "c", "null", ROW(1, 8, "'a'")), "");
    CHECK(EVENT("'db':'elsewhere'", "users", "c", "null", ROW(1, 8, "'a'")), "");
}

static void what_is_not_a_change_invalidates_nothing(void **state) {
    CHECK("", "");
    CHECK("null", "");
    CHECK("{'schema':null,'payload':null}", "");
    CHECK(WRAPPED("", "{'ts_ms':1700000000000}"), "");
    CHECK("{'status':'END','id':'5:6','event_count':2}", "");
    CHECK("{'op':'m','source':{'table':''},'message':{'prefix':'p'}}", "");
    CHECK("{'database':'','type':'MHEARTBEAT','isDdl':false}", "");
}

#define FIELDS "{'field':'team','type':'int32','optional':false,'default':3}"

static void postgresql_s_fillers_are_not_taken_for_old_values(void **state) {
    const char *blind = POSTGRES("users", "u", "null", ROW(1, 9, "'a'"));
    CHECK(blind, "tag users!, key u1, tag teams!, tag t9");
    assert_non_null(((fixture *)*state)->decoder.advice);
    CHECK_KEYED(blind, "key u1, tag teams!, tag t9");
    CHECK(POSTGRES("keyed", "u", "null", ROW(1, 9, "'a'")), "key u1, tag teams!, tag t9");
    CHECK(POSTGRES("users", "u", ROW(1, 0, "''"), ROW(1, 0, "''")), "key u1, tag teams!, tag t0");
    CHECK(POSTGRES("users", "u", ROW(1, null, "'a'"), ROW(1, 9, "'a'")), "key u1, tag t-, tag t9");

    CHECK(POSTGRES("users", "d", ROW(1, null, "''"), "null"), "key u1, tag teams!");
    CHECK(POSTGRES("users", "d", ROW(1, 3, "''"), "null"), USERS);
    CHECK_KEYED(POSTGRES("users", "d", ROW(1, 3, "'a'"), "null"), "key u1, tag teams!");
    CHECK(WRAPPED(FIELDS, POSTGRES("users", "d", ROW(1, 3, "''"), "null")), "key u1, tag teams!");
    CHECK(WRAPPED(FIELDS, POSTGRES("users", "d", ROW(1, 8, "''"), "null")), "key u1, tag t8");
    CHECK_KEYED(WRAPPED(FIELDS, POSTGRES("users", "d", ROW(1, 3, "'a'"), "null")),
                "key u1, tag t3");
    CHECK(POSTGRES("keyed", "d", ROW(0, 3, "'a'"), "null"), "key u0, tag teams!");
    CHECK(POSTGRES("whole", "d", ROW(0, 0, "''"), "null"), "key u0, tag t0");
    CHECK(POSTGRES("whole", "d", "null", "null"), USERS);
}

/* The value of a column with this schema. */
static const char *spell(fixture *f, const char *field, const char *value) {
    char event[1024];
    return decode(f, "",
                  FORMAT(event,
                         WRAPPED("{'field':'x',%s}", POSTGRES("vals", "c", "null", "{'x':%s}")),
                         field, field, value));
}

#define NAMED(name) "'name':'io.debezium." name "'"
#define DECIMAL(scale)                                                                             \
    "'name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'" #scale "'}"

static void debezium_s_values_get_the_common_spelling(void **state) {
    static const char *const cases[][3] = {
        {"'type':'int64'", "-9223372036854775808", "key <-9223372036854775808>"},
        {"'type':'int64'", "18446744073709551615", "key <18446744073709551615>"},
        {"'type':'boolean'", "true", "key <1>"},
        {"'type':'string'", "'1.5 \\'2e3\\' \\u00e9'", "key <1.5 \"2e3\" é>"},
        {"'type':'string'", "'ab  '", "key <ab  >, key <ab>"},
        {"'type':'string'", "'__debezium_unavailable_value'", "tag opaque!"},
        {"'type':'bytes'", "'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='", "tag opaque!"},
        {"'type':'bytes'", "'AP8='", "key <00ff>"},
        {"'type':'bytes'", "''", "key <>"},
        {"'type':'bytes'", "'A?8='", "tag opaque!"},
        {NAMED("data.Enum"), "'shipped'", "key <shipped>"},
        {NAMED("time.Date"), "19782", "key <2024-02-29>"},
        {NAMED("time.Date"), "-719162", "key <0001-01-01>"},
        {NAMED("time.Date"), "2147483647", "tag opaque!"},
        {NAMED("time.IsoDate"), "'2024-02-29Z'", "key <2024-02-29>"},
        {NAMED("time.MicroTimestamp"), "5", "tag opaque!"},
        {"'type':'double'", "1e400", "tag opaque!"},
        {DECIMAL(2), "'Mg=='", "key <0.50>"},
        {DECIMAL(2), "'+1A='", "key <-12.00>"},
        {DECIMAL(2), "'AA=='", "key <0.00>"},
        {DECIMAL(2), "12.50", "key <12.50>"},
        {DECIMAL(2), "12.5", "tag opaque!"},
        {DECIMAL(0), "'gA=='", "key <-128>"},
        {DECIMAL(-2), "'DA=='", "key <1200>"},
        {DECIMAL(0), "'AP//////////'", "key <18446744073709551615>"},
        {NAMED("data.VariableScaleDecimal"), "{'scale':3,'value':'AQ=='}", "key <0.001>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(spell(*state, cases[i][0], cases[i][1]), cases[i][2]);
    CHECK(POSTGRES("typed", "c", "null", "{'d':0,'b':'AQI=','n':'Mg==','c':'a '}"),
          "key 1970-01-01 0102 0.50 <a>");
}

static void a_value_of_no_known_type_gives_a_name_for_each_that_it_may_have(void **state) {
    CHECK(POSTGRES("vals", "c", "null", "{'x':19782}"), "key <19782>, key <2024-02-29>");
    assert_non_null(((fixture *)*state)->decoder.advice);
    CHECK(MYSQL("vals", "c", "null", "{'x':-1}"),
          "key <-1>, key <18446744073709551615>, key <1969-12-31>");
    CHECK(MYSQL("vals", "c", "null", "{'x':3000000}"), "key <3000000>");
    CHECK(MYSQL("vals", "c", "null", "{'x':'a b.'}"), "key <a b.>");
    CHECK(MYSQL("vals", "c", "null", "{'x':'2024-02-29Z'}"), "key <2024-02-29Z>, key <2024-02-29>");
    CHECK(POSTGRES("vals", "c", "null", "{'x':{'scale':1,'value':'Mg=='}}"), "key <5.0>");
    const char *names = decode(*state, "", MYSQL("vals", "c", "null", "{'x':'Mg=='}"));
    assert_ptr_equal(strstr(names, "key <Mg==>, key <32>, key <50>, key <5.0>, key <0.50>"), names);
}

static void the_readings_of_one_name_s_values_are_combined(void **state) {
    use_rules(*state, "rules: [{table: vals, invalidate: [key: '{a} {b}',\n"
                      "  {key: '{c}{d}{e}', fallback_tag: 'f{a}'}]}]");
    CHECK(MYSQL("vals", "c", "null", "{'a':0,'b':1}"),
          "key 0 1, key 0 1970-01-02, key 1970-01-01 1, key 1970-01-01 1970-01-02, "
          "tag f0!, tag f1970-01-01!, all!");
    use_rules(*state, "rules: [{table: vals, fallback_tag: f, invalidate: [key: '{a}{b}{c}']}]");
    CHECK(MYSQL("vals", "c", "null", "{'a':'acme','b':'acme','c':'acme'}"), "tag f!");
}

#define SAME_ROWS MYSQL("users", "u", ROW(1, 3, "3"), ROW(1, 3, "3"))

static void a_default_may_stand_for_null(void **state) {
    CHECK(SAME_ROWS, "");
    use_rules(*state, "rules: [{table: users, columns: [name], invalidate: [tag: 't{team|-}'],"
                      " types: {team: integer}}]");
    CHECK(SAME_ROWS, "tag t3, tag t-, tag t3, tag t-");
    CHECK(WRAPPED("{'field':'team'},{'field':'name','optional':true,'default':3}", SAME_ROWS),
          "tag t3");
    CHECK(WRAPPED("{'field':'name'},{'field':'team','optional':true,'default':3}", SAME_ROWS),
          "tag t3, tag t-, tag t3, tag t-");
    CHECK(WRAPPED("{'field':'name'},{'field':'team','optional':true,'default':4}", SAME_ROWS), "");
    use_rules(*state, "rules: [{table: users, columns: [name], invalidate: [tag: 't{team}'],"
                      " exact_nulls: true}]");
    CHECK(SAME_ROWS, "");
}

#define SNAPSHOT(stage) EVENT("'snapshot':'" stage "'", "users", "r", "null", ROW(1, 8, "''"))

static void each_snapshot_changes_its_table_once(void **state) {
    CHECK(SNAPSHOT("true"), USERS ", key u1, tag t8");
    CHECK(SNAPSHOT("true"), "key u1, tag t8");
    CHECK(SNAPSHOT("first"), USERS ", key u1, tag t8");
    CHECK(SNAPSHOT("last"), "key u1, tag t8");
    CHECK(SNAPSHOT("incremental"), USERS ", key u1, tag t8");
}

#define STATEMENT(type, sql)                                                                       \
    "{'database':'shop','table':'a','isDdl':true,'type':'" type "','sql':'" sql "','data':null}"

static void a_statement_changes_the_tables_that_it_names(void **state) {
    CHECK("{'source':{},'ddl':'ALTER TABLE Users ADD x INT','tableChanges':[]}", USERS);
    CHECK("{'source':{},'ddl':null,'tableChanges':[{'id':'\\'db\\'.\\'vals\\''}]}", "tag opaque!");
    CHECK("{'source':{},'ddl':'CREATE TABLE old_users (users2 INT)'}", "");
    CHECK("{'source':{},'ddl':'drop database shop'}", EVERYTHING);
    CHECK(STATEMENT("RENAME", "RENAME TABLE vals TO a, b TO shop.typed"),
          "tag opaque!, tag typed!");
    CHECK(STATEMENT("TRUNCATE", "TRUNCATE users"), USERS);
    CHECK(STATEMENT("CINDEX", "CREATE INDEX i ON users (a)"), "");
}

#define CANAL(table, type, data, old)                                                              \
    "{'database':'shop','table':'" table "','isDdl':false,'type':'" type "','data':" data          \
    ",'old':" old "}"
#define TWO_ROWS "[{'id':'1','team':'9','name':'a'},{'id':'2','team':'9','name':'b'}]"

static void canal_s_old_row_has_only_what_changed(void **state) {
    CHECK(CANAL("users", "INSERT", TWO_ROWS, "null"), "key u1, tag t9, key u2, tag t9");
    CHECK(CANAL("users", "DELETE", TWO_ROWS, "null"), "key u1, tag t9, key u2, tag t9");
    CHECK(CANAL("users", "UPDATE", TWO_ROWS, "[{'age':'1'},{'team':null}]"),
          "key u2, tag t-, tag t9");
    CHECK(CANAL("users", "UPDATE", "[{'team':'9'}]", "[{}]"),
          "tag users!, tag users!, tag teams!, tag t9");
}

static void canal_s_values_get_the_common_spelling(void **state) {
    static const char *const cases[][3] = {
        {"bigint(20) unsigned", "18446744073709551615", "key <18446744073709551615>"},
        {"int(5) zerofill", "00042", "key <42>"},
        {"CHAR(4)", "ab  ", "key <ab>"},
        {"varchar(4)", "ab  ", "key <ab  >"},
        {"decimal(6,2)", "0.50", "key <0.50>"},
        {"bit(1)", "1", "key <1>"},
        {"bit(8)", "1", "tag opaque!"},
        {"datetime", "2024-02-29 10:00:00", "tag opaque!"},
        {"enum(`a,b`,`it``s`,``)", "2", "key <it's>"},
        {"enum(`a,b`,`it``s`,``)", "3", "key <>"},
        {"enum(`a`)", "2", "tag opaque!"},
        {"binary(4)", "\\u0000\\u00ff", "key <00ff0000>"},
        {"blob", "a\\u0100", "tag opaque!"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char event[512];
        FORMAT(event, CANAL("vals", "INSERT", "[{'x':'%s'}]", "null,'mysqlType':{'x':'%s'}"),
               cases[i][1], cases[i][0]);
        CHECK(event, cases[i][2]);
    }
}

static void an_unreadable_event_invalidates_all_that_it_may_concern(void **state) {
    CHECK("{'op':'c','after':{'secret", EVERYTHING " (it is not JSON: premature end of input)");
    CHECK("[]", EVERYTHING " (it is not a JSON object)");
    CHECK("{'op':'c'}", EVERYTHING " (it has no source.table)");
    CHECK(MYSQL("users", "?", "null", "null"), USERS " (its op is unknown)");
    CHECK(MYSQL("users", "c", "null", "7"), USERS);
    CHECK(CANAL("users", "INSERT", "[7]", "null"), USERS " (a row is not a JSON object)");
    CHECK(CANAL("users", "UPDATE", "null", "null"),
          USERS " (it has no rows; set binlog_format to ROW)");
    assert_non_null(strstr(decode(*state, "", ROW(1, 8, "'a'")), EVERYTHING " (it has no op"));
    ((fixture *)*state)->decoder.format = TANDEM_JSON_CANAL;
    CHECK(MYSQL("users", "c", "null", "{}"),
          EVERYTHING " (it is not one of Canal's flat messages)");

    const char *whole = WRAPPED(FIELDS, MYSQL("others", "c", "null", ROW(1, 1.5, "'\\''")));
    ((fixture *)*state)->decoder.format = TANDEM_JSON_EITHER;
    for (int size = 1; whole[size]; size++) {
        char cut[512];
        assert_non_null(strstr(decode(*state, "", FORMAT(cut, "%.*s", size, whole)), EVERYTHING));
    }
}

static void text_is_split_into_messages_however_it_arrives(void **state) {
    (void)state;
    const char text[] =
        "\xef\xbb\xbf{}\r\n\n{\"k\":1}\t{\"a\":\"\\\"}\"}\n{\"cut\":[\n{\n\t\"b\":1\n}\n"
        "{\"cut\n{}\t\nnull";
    for (size_t step = 1; step < sizeof text; step += 7) {
        tandem_json_splitter splitter = {0};
        transcript out = {0};
        for (size_t at = 0; at < sizeof text - 1; at += step) {
            size_t size = tandem_min(step, sizeof text - 1 - at);
            tandem_builder_add(&splitter.text, (tandem_bytes){text + at, size});
            tandem_broker_message message;
            while (tandem_json_split(&splitter, !text[at + size], &message))
                write_down(&out, "%s <%.*s> %.*s|", message.origin, (int)message.key.size,
                           (const char *)message.key.data, (int)message.body.size,
                           (const char *)message.body.data);
        }
        assert_string_equal(out.text,
                            "line 1 <> {}\r\n|line 2 <> |line 3 <{\"k\":1}\t> {\"a\":\"\\\"}\"}\n|"
                            "line 4 <> {\"cut\":[\n|line 5 <> {\n\t\"b\":1\n}\n|line 8 <> {\"cut\n|"
                            "line 9 <> {}\t|line 10 <> null|");
        tandem_builder_free(&splitter.text);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(debezium_rows_are_read_with_and_without_the_envelope),
        TEST(what_is_not_a_change_invalidates_nothing),
        TEST(postgresql_s_fillers_are_not_taken_for_old_values),
        TEST(debezium_s_values_get_the_common_spelling),
        TEST(a_value_of_no_known_type_gives_a_name_for_each_that_it_may_have),
        TEST(the_readings_of_one_name_s_values_are_combined),
        TEST(a_default_may_stand_for_null),
        TEST(each_snapshot_changes_its_table_once),
        TEST(a_statement_changes_the_tables_that_it_names),
        TEST(canal_s_old_row_has_only_what_changed),
        TEST(canal_s_values_get_the_common_spelling),
        TEST(an_unreadable_event_invalidates_all_that_it_may_concern),
        TEST(text_is_split_into_messages_however_it_arrives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
