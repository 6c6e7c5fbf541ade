#include "base/random.h"

#include "base/error.h"
#include "base/hash.h"

#include <errno.h>
#include <sys/random.h>

tandem_status tandem_random_seed(tandem_random *random) {
    if (getentropy(random->secret, sizeof random->secret) != 0)
        return tandem_fail_system(TANDEM_SYSTEM, errno, "getting random bytes");
    return TANDEM_OK;
}

uint64_t tandem_random_next(tandem_random *random) {
    uint64_t input[] = {random->secret[0], random->secret[1],
                        atomic_fetch_add_explicit(&random->drawn, 1, memory_order_relaxed)};
    return tandem_hash((tandem_bytes){input, sizeof input}, 0);
}

uint64_t tandem_random_shorten(tandem_random *random, uint64_t duration, uint64_t percent) {
    return duration - tandem_random_next(random) % (duration * percent / 100 + 1);
}

uint64_t tandem_random_back_off(tandem_random *random, uint64_t *delay, uint64_t least,
                                uint64_t most) {
    *delay = tandem_min(tandem_max(*delay * 2, least), most);
    return tandem_random_shorten(random, *delay, 50);
}
