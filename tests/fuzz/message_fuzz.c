/* Announcements, heard by a cache that has no Redis. Each takes exactly the entries that it names,
 * and one that cannot be read takes them all. */
#include "api/cache.h"
#include "engine/session.h"
#include "fuzz/target.h"
#include "wire/names.h"

const char *const fuzz_examples[] = {"1k:a", "1k/1/s:a", "1w:a", "1t:t", "1n/1/s", "1r{7}", NULL};

static tandem_cache *cache, *view;

static void open_once(void) {
    if (cache) return;
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "fuzz";
    REQUIRE(tandem_open(&config, &cache) == TANDEM_OK);
    REQUIRE(tandem_namespace(cache, tandem_str("s"), &view) == TANDEM_OK);
}

static bool has_entry(tandem_cache *where) {
    tandem_buffer value = {0};
    tandem_status status = tandem_get(where, tandem_str("a"), NULL, &value);
    tandem_buffer_free(&value);
    return status == TANDEM_OK;
}

static bool is(tandem_bytes message, const char *text) {
    return tandem_bytes_equal(message, tandem_str(text));
}

bool fuzz_one(tandem_bytes input) {
    open_once();
    tandem_options tagged = TANDEM_OPTIONS_INIT;
    tagged.tags = (tandem_bytes[]){tandem_str("t")};
    tagged.tag_count = 1;
    REQUIRE(tandem_set(cache, tandem_str("a"), tandem_str("value"), &tagged) == TANDEM_OK);
    REQUIRE(tandem_set(view, tandem_str("a"), tandem_str("value"), NULL) == TANDEM_OK);

    tandem_session_hear(tandem_engine_of(cache), input);

    tandem_name_parts parts;
    bool readable = tandem_bytes_start_with(input, tandem_str("1")) &&
                    tandem_wire_parse_name(tandem_bytes_after(input, 1), &parts);
    bool clears = !readable || parts.kind == TANDEM_KIND_ROOT;
    REQUIRE(has_entry(cache) != (clears || is(input, "1k:a") || is(input, "1t:t")));
    REQUIRE(has_entry(view) != (clears || is(input, "1k/1/s:a") || is(input, "1n/1/s")));
    return readable;
}
