/* Bloom filters from Redis. One that parses can take any key, and keeps its header. */
#include "fuzz/target.h"
#include "wire/bloom.h"

#define SEAL "an incarnation and then a token.its end."

const char *const fuzz_examples[] = {"TF1030000000008" SEAL "a", "TF1300000000064" SEAL "8 bytes.",
                                     NULL};

bool fuzz_one(tandem_bytes input) {
    tandem_bloom_parse_hash(input, &(uint64_t){0});
    tandem_bloom bloom;
    if (!tandem_bloom_parse(&bloom, input)) return false;
    REQUIRE(bloom.bits && bloom.bits / 8 < input.size);
    const uint64_t hashes[] = {tandem_bloom_hash(input), tandem_bloom_end_ms(&bloom), UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        tandem_bloom_put(&bloom, hashes[i]);
        REQUIRE(tandem_bloom_may_hold(&bloom, hashes[i]));
    }
    REQUIRE(bloom.bytes.size == input.size && !bloom.bytes.data[input.size]);
    REQUIRE(!memcmp(bloom.bytes.data, input.data, input.size - bloom.bits / 8));
    tandem_buffer_free(&bloom.bytes);
    return true;
}
