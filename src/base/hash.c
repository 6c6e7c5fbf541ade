#include "base/hash.h"

uint64_t tandem_hash(tandem_bytes bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
