/* Announcements, heard by a cache that has no Redis. Each takes exactly the entries that it names,
 * and one that cannot be read takes them all. */
#include "api/cache.h"
#include "engine/session.h"
#include "fuzz/target.h"
#include "wire/message.h"

const char *const fuzz_examples[] = {
    "1k:a", "1k/1/s:a",        "1w:a",        "1t:t", "1n/1/s", "1r{7}", "1a/1/s:a",
    "1b",   "1+p3:0/1+r0:k:a", "1+z3:k:at:t", NULL};

static tandem_cache *cache, *view;

static void open_once(void) {
    if (cache) return;
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "fuzz";
    config.replica_lag_ms = 1; /* so that positions are kept */
    REQUIRE(tandem_open(&config, &cache) == TANDEM_OK);
    REQUIRE(tandem_namespace(cache, tandem_str("s"), &view) == TANDEM_OK);
}

static bool has_entry(tandem_cache *where) {
    tandem_buffer value = {0};
    tandem_status status = tandem_get(where, tandem_str("a"), NULL, &value);
    tandem_buffer_free(&value);
    return status == TANDEM_OK;
}

static bool is(tandem_message message, const char *name) {
    return tandem_bytes_equal(message.name, tandem_str(name));
}

/* Its name is the whole of its end, and comes straight after the version or an attribute. */
static void check_parts(tandem_bytes input, tandem_message message) {
    const char *text = input.data;
    REQUIRE(text[0] == '1' && message.name.size && message.name.size < input.size);
    size_t name_at = input.size - message.name.size;
    REQUIRE(message.name.data == text + name_at && (name_at == 1) == (text[1] != '+'));
    tandem_bytes position = message.attributes.position;
    REQUIRE(position.size <= TANDEM_MAX_POSITION_SIZE);
    REQUIRE(!position.size || (const char *)position.data + position.size <= text + name_at);
}

bool fuzz_one(tandem_bytes input) {
    open_once();
    tandem_options tagged = TANDEM_OPTIONS_INIT;
    tagged.tags = (tandem_bytes[]){tandem_str("t")};
    tagged.tag_count = 1;
    REQUIRE(tandem_set(cache, tandem_str("a"), tandem_str("value"), &tagged) == TANDEM_OK);
    REQUIRE(tandem_set(view, tandem_str("a"), tandem_str("value"), NULL) == TANDEM_OK);

    tandem_session_hear(tandem_engine_of(cache), input);

    tandem_message heard;
    bool readable = tandem_wire_parse_message(input, &heard);
    if (readable) check_parts(input, heard);
    bool clears = !readable || heard.kind == TANDEM_KIND_ROOT || heard.kind == TANDEM_KIND_LOCAL;
    REQUIRE(has_entry(cache) != (clears || is(heard, "k:a") || is(heard, "t:t")));
    REQUIRE(has_entry(view) != (clears || is(heard, "k/1/s:a") || is(heard, "n/1/s")));
    return readable;
}
