/* The names that announcements and stamps carry. One that parses has exactly one spelling. */
#include "fuzz/target.h"
#include "wire/names.h"

const char *const fuzz_examples[] = {"k:user:1",
                                     "k/5/lists/0/:page:1",
                                     "w/1/a:b",
                                     "t:team:8",
                                     "n/10/0123456789/1//",
                                     "r",
                                     "r{12}",
                                     "a/1/a:b",
                                     "b",
                                     "b/1/a",
                                     NULL};

/* Takes the path apart, and puts it together again. */
static void respell_path(tandem_bytes path, tandem_builder *out) {
    while (path.size) {
        size_t size = tandem_wire_step_size(path);
        REQUIRE(size >= 3 && size <= path.size);
        const char *step = path.data, *slash = memchr(step + 1, '/', size - 1);
        REQUIRE(slash);
        tandem_wire_path_step(out, (tandem_bytes){slash + 1, (size_t)(step + size - slash - 1)});
        path = tandem_bytes_after(path, size);
    }
}

bool fuzz_one(tandem_bytes input) {
    tandem_name_parts parts;
    if (!tandem_wire_parse_name(input, &parts)) return false;
    tandem_builder path = {0}, name = {0};
    respell_path(parts.path, &path);
    parts.path = tandem_builder_bytes(&path);
    tandem_bytes hash_tag = {parts.text.data, parts.kind == TANDEM_KIND_ROOT ? parts.text.size : 0};
    parts.text.size -= hash_tag.size;
    tandem_wire_name(&name, parts);
    tandem_builder_add(&name, hash_tag);
    REQUIRE(tandem_bytes_equal(tandem_builder_bytes(&name), input));
    tandem_builder_free(&path);
    tandem_builder_free(&name);
    return true;
}
