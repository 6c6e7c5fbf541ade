/* What an outbox row, a rule and a relayed message all say: one thing to invalidate. */
#ifndef TANDEM_FEEDS_EVENT_H
#define TANDEM_FEEDS_EVENT_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Each kind, with its name in the outbox, in rules and in messages. */
#define TANDEM_FEEDS_KINDS(X)                                                                      \
    X(TANDEM_FEEDS_KEY, "key")                                                                     \
    X(TANDEM_FEEDS_TAG, "tag")                                                                     \
    X(TANDEM_FEEDS_NAMESPACE, "namespace")                                                         \
    X(TANDEM_FEEDS_ALL, "all")         /* The innermost of `within`, or the whole cache. */        \
    X(TANDEM_FEEDS_NEW_KEY, "new_key") /* A key that is also added to the filter. */               \
    X(TANDEM_FEEDS_URL, "url")         /* This one and the next are for a gateway or CDN. */       \
    X(TANDEM_FEEDS_SURROGATE_KEY, "surrogate_key")

typedef enum tandem_feeds_kind {
#define TANDEM_FEEDS_KIND_NAME(name, text) name,
    TANDEM_FEEDS_KINDS(TANDEM_FEEDS_KIND_NAME)
#undef TANDEM_FEEDS_KIND_NAME
} tandem_feeds_kind;

/** The surrogate key that stands for every page: see docs/cdn.md. */
#define TANDEM_FEEDS_ALL_PAGES "tandem-all"

typedef struct tandem_feeds_event {
    tandem_feeds_kind kind;
    tandem_bytes target;
    const tandem_bytes *within; /**< The namespaces that it is inside, outermost first. */
    size_t depth;               /**< How many. */
    int64_t version;            /**< Of a key's row now, as in tandem_target. Or 0. */
    int64_t delay_ms;           /**< It takes effect only after this long. */
} tandem_feeds_event;

/** "key", "tag" and so on, in static storage. NULL if there is no such kind. */
TANDEM_API const char *tandem_feeds_kind_name(tandem_feeds_kind kind);

/** The reverse. Returns: TANDEM_OK, or TANDEM_INVALID with a message that lists the kinds. */
TANDEM_API tandem_status tandem_feeds_kind_parse(tandem_bytes name, tandem_feeds_kind *kind);

#ifdef __cplusplus
}
#endif

#endif
