/* redis_url. It is only parsed: nothing here connects. */
#include "fuzz/target.h"
#include "redis/url.h"

#include <limits.h>

const char *const fuzz_examples[] = {
    "redis://localhost",
    "redis://:s3cret@127.0.0.1:6379/2",
    "rediss://user:s3cret%40%2F@[::1]:65535/?db=15",
    "unix://user:s3cret@/run/redis%20one.sock?db=1",
    "redis+sentinel://:s3cret@a:26379,b,[::1]:1/service/3?sentinel_user=u&sentinel_password=s3cret",
    "rediss+sentinel://a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p/service",
    NULL};

static void check_usable(const tandem_url *url) {
    REQUIRE(url->address_count >= 1 && url->database <= INT_MAX);
    REQUIRE(url->address_count <= (url->service ? TANDEM_MAX_SENTINELS : 1));
    for (size_t i = 0; i < url->address_count; i++) {
        const tandem_address *address = &url->addresses[i];
        REQUIRE(address->host[0] && memchr(address->host, '\0', sizeof address->host));
        REQUIRE(address->port || address->host[0] == '/');
    }
}

bool fuzz_one(tandem_bytes input) {
    char *text = memcpy(allocate(input.size + 1), input.data, input.size);
    tandem_url url;
    tandem_status status = tandem_url_parse(text, &url);
    if (status == TANDEM_OK) {
        check_usable(&url);
    } else {
        REQUIRE(status == TANDEM_INVALID && strstr(tandem_last_error(), "redis_url"));
        REQUIRE(!strstr(tandem_last_error(), "s3cret"));
    }
    tandem_url_free(&url);
    free(text);
    return status == TANDEM_OK;
}
