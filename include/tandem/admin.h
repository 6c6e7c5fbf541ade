/* What an operator does to a cache from outside: see, explain and repair it. The `tandem` command
 * is a thin layer over this: see docs/commands.md.
 *
 * Threads: one at a time on a tandem_admin, and on the handles that come from it.
 * Errors: TANDEM_UNAVAILABLE or TANDEM_TIMEOUT if Redis cannot be reached, and TANDEM_REFUSED if it
 *   lacks a right or a setting is wrong. The handle stays usable after any.
 * Ownership: the library allocates each result, so that fields can be added to its struct. */
#ifndef TANDEM_ADMIN_H
#define TANDEM_ADMIN_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Opening and closing ---- */

/** A way into a cache that is not one of its instances: it has no L1 and no threads, is not on the
 * roster, and writes to Redis only when told to. */
typedef struct tandem_admin tandem_admin;

/** Does no I/O. `config` needs a redis_url. Where it leaves `failover`, `schema` and `ttl_ms` at
 * their defaults, those of the instance that reads most are used. */
TANDEM_API tandem_status tandem_admin_open(const tandem_config *config, tandem_admin **admin);

/** NULL is ignored. */
TANDEM_API void tandem_admin_close(tandem_admin *admin);

/** Finds the primaries, unless it has just done so. The functions below do this themselves. */
TANDEM_API tandem_status tandem_admin_connect(tandem_admin *admin);

/** The cache, for tandem_namespace() and the blocking writes. It belongs to `admin`. Call
 * tandem_admin_connect() before each write. TANDEM_QUEUED means only "not acknowledged": nothing
 * retries in the background. */
TANDEM_API tandem_cache *tandem_admin_cache(tandem_admin *admin);

/** For a name that may be mistyped: NULL if an instance of the cache is running, or Redis does not
 * tell; otherwise a sentence that says so, and which caches are. Valid until the next call. */
TANDEM_API const char *tandem_admin_doubt(tandem_admin *admin);

/** A key, a tag, a namespace or the whole cache. */
typedef struct tandem_admin_name {
    tandem_target_kind kind;
    tandem_bytes text; /**< Empty for TANDEM_TARGET_ALL. */
    size_t depth;
    tandem_bytes within[TANDEM_MAX_DEPTH]; /**< The namespaces around it, outermost first. */
} tandem_admin_name;

/* ---- Explaining a key ---- */

typedef enum tandem_key_state {
    TANDEM_KEY_ABSENT,    /**< Never cached, or invalidated by key, expired or evicted. */
    TANDEM_KEY_VALID,     /**< Redis serves it to readers with its schema. */
    TANDEM_KEY_EXPIRED,   /**< Past its TTL, and kept for readers with a stale_ttl_ms. */
    TANDEM_KEY_DEAD,      /**< Still stored but never served: see its dependencies. */
    TANDEM_KEY_LOADING,   /**< It holds a lease. */
    TANDEM_KEY_GUARDED,   /**< It holds a write guard. */
    TANDEM_KEY_UNREADABLE /**< Damaged, or not Tandem's, or in a newer format: a miss. */
} tandem_key_state;

typedef enum tandem_dependency_fate {
    TANDEM_FATE_INTACT,
    TANDEM_FATE_INVALIDATED, /**< Or Redis evicted its stamp, which has the same effect. */
    TANDEM_FATE_FAILED_OVER /**< Its server restarted or was replaced, or its Cluster slot moved. */
} tandem_dependency_fate;

/** What a value dies with: a tag, a namespace, a key that its loader read, or the whole cache. */
typedef struct tandem_dependency {
    tandem_admin_name name;
    tandem_dependency_fate fate;
} tandem_dependency;

/** What Redis holds for one key. */
typedef struct tandem_explanation {
    tandem_key_state state;
    tandem_bytes redis_key;
    size_t stored_size;  /**< Of whatever is there. */
    int64_t kept_ms;     /**< Until Redis drops that; or TANDEM_NONE. */
    int64_t floor;       /**< The highest version stated for the key; or TANDEM_NONE. */
    int64_t read_schema; /**< What the instances read with, unless a call says otherwise. */

    bool has_record; /**< It is valid, expired or dead, and this group is set. */
    bool not_found;  /**< The record is a loader's "not found". */
    tandem_bytes value;
    tandem_format format;
    int64_t schema;
    int64_t version; /**< Or TANDEM_NONE. */
    int64_t age_ms;  /**< Since its load began, or it was set. */
    int64_t ttl_ms;  /**< Its whole life, from then. */
    const tandem_dependency *dependencies;
    size_t dependency_count;

    bool is_leased;      /**< It is being loaded, or its record refreshed. */
    bool is_awaited;     /**< Another instance waits for that. */
    tandem_bytes holder; /**< Of the lease: "host:pid", or empty if it does not say. */
    size_t guard_count;
} tandem_explanation;

/** Reads `key` as an instance would, but changes nothing. `within` is a namespace of
 * tandem_admin_cache(), or NULL. Free `*explanation` with tandem_explanation_free(). */
TANDEM_API tandem_status tandem_admin_explain(tandem_admin *admin, tandem_cache *within,
                                              tandem_bytes key, tandem_explanation **explanation);
TANDEM_API void tandem_explanation_free(tandem_explanation *explanation);

/* ---- Watching the channel ---- */

typedef enum tandem_notice_kind {
    TANDEM_NOTICE_SUBSCRIBED,  /**< Nothing is missed from here on. */
    TANDEM_NOTICE_LOST,        /**< Announcements may be missed until it has subscribed again. */
    TANDEM_NOTICE_INVALIDATED, /**< `name` was; or, for TANDEM_TARGET_NEW_KEY, joined a filter. */
    TANDEM_NOTICE_FILTER,      /**< The namespace or cache `name` has a new filter. */
    TANDEM_NOTICE_PURGE,       /**< One began or ended: L1 is emptied, for all of `name`. */
    TANDEM_NOTICE_UNREADABLE   /**< A message that empties every instance's L1. */
} tandem_notice_kind;

typedef struct tandem_notice {
    tandem_notice_kind kind;
    int64_t time_ms; /**< When it came, since 1970, on this host's clock. */
    tandem_admin_name name;
    tandem_bytes sender;   /**< "host:pid" as the message claims; empty if it does not say. */
    tandem_bytes position; /**< In the database's log, or empty. */
    bool repeats;          /**< It will be made again. */
    tandem_bytes detail;   /**< The server, why it was lost, or the unreadable message. */
} tandem_notice;

/** Waits for the next notice, which is valid until the next call. It subscribes at the first call,
 * and again by itself after a loss.
 *
 * Returns: TANDEM_OK; TANDEM_MISS if none came within about `timeout_ms`; an error only if it has
 *   never been subscribed. */
TANDEM_API tandem_status tandem_admin_watch(tandem_admin *admin, int64_t timeout_ms,
                                            const tandem_notice **notice);

/* ---- Listing the instances ---- */

/** One of TANDEM_STATS, as the instance's own version of Tandem has them. */
typedef struct tandem_reading {
    const char *name;
    bool is_counter;
    uint64_t value;
    uint64_t recent; /**< How much a counter grew within the instance's window_ms. */
} tandem_reading;

typedef enum tandem_health {
    TANDEM_HEALTH_GOOD,
    TANDEM_HEALTH_DEGRADED, /**< A failing heartbeat, an open breaker, a queue or many errors. */
    TANDEM_HEALTH_UNSUBSCRIBED, /**< Its L1 keeps a value for only max_staleness_ms. */
    TANDEM_HEALTH_SILENT,       /**< It stopped reporting: dead, paused, or cut off from Redis. */
    TANDEM_HEALTH_UNKNOWN       /**< A newer format: only `id` and `age_ms` are set. */
} tandem_health;

/** What an instance last reported. Any text may be empty. */
typedef struct tandem_instance {
    const char *id;      /**< Differs between two caches that one process has opened. */
    const char *process; /**< "host:pid". */
    const char *program, *version, *failover;
    const char *complaint; /**< Why its heartbeat fails. */
    tandem_health health;
    int64_t age_ms; /**< Of the report. */
    int64_t uptime_ms, window_ms, schema, ttl_ms;
    const tandem_reading *readings;
    size_t reading_count;
} tandem_instance;

typedef struct tandem_roster {
    const tandem_instance *const *instances; /**< In the order of `process`. */
    size_t count;
} tandem_roster;

/** Lists the instances that have reported in the last minute, and have not closed or exited. Each
 * reports every 2 s or so. Free `*roster` with tandem_roster_free(). */
TANDEM_API tandem_status tandem_admin_roster(tandem_admin *admin, tandem_roster **roster);
TANDEM_API void tandem_roster_free(tandem_roster *roster);

/** The statistic of that name; all zeros if the instance has none. */
TANDEM_API tandem_reading tandem_instance_reading(const tandem_instance *instance,
                                                  const char *name);

/** Its hits of every kind and its misses, added up. */
TANDEM_API tandem_reading tandem_instance_reads(const tandem_instance *instance);

/* ---- Checking the deployment ---- */

typedef enum tandem_doctor_verdict {
    TANDEM_VERDICT_FINE,
    TANDEM_VERDICT_UNCHECKED, /**< Redis does not tell this user. */
    TANDEM_VERDICT_ADVICE,
    TANDEM_VERDICT_BROKEN
} tandem_doctor_verdict;

typedef struct tandem_diagnosis {
    const char *check;  /**< Such as "rights". */
    const char *server; /**< Or empty. */
    tandem_doctor_verdict verdict;
    const char *finding;
    const char *remedy; /**< What to change, or empty. */
} tandem_diagnosis;

typedef void (*tandem_diagnosis_callback)(void *context, const tandem_diagnosis *diagnosis);

/** Checks each primary and the instances, and gives each diagnosis to `callback`, if any, as it is
 * made. On each primary it sets and invalidates a key of its own. Returns the worst verdict. */
TANDEM_API tandem_doctor_verdict tandem_admin_doctor(tandem_admin *admin,
                                                     tandem_diagnosis_callback callback,
                                                     void *context);

/* ---- Purging and auditing: see docs/audit.md ---- */

typedef struct tandem_sweep_progress {
    uint64_t percent; /**< Of the scanning, roughly. */
    uint64_t matched; /**< Keys that were selected. A scan may meet one twice. */
    uint64_t deleted; /**< By a purge. */
    uint64_t guarded; /**< A purge left these, which hold a write guard and no value. */

    /* Of an audit. */
    uint64_t checked;  /**< Values that were compared with their truth. */
    uint64_t skipped;  /**< Keys with no valid value, another schema, or no truth. */
    uint64_t failed;   /**< Values whose truth could not be read. */
    uint64_t waiting;  /**< Those that differed, and are yet to be checked again. */
    uint64_t raced;    /**< Those that differed, and then were invalidated or agreed. */
    uint64_t stale;    /**< Those that differed again. */
    uint64_t repaired; /**< Those of them whose invalidation was acknowledged. */
} tandem_sweep_progress;

/** Which keys to visit: those that meet every condition given. Start from TANDEM_SWEEP_INIT. */
typedef struct tandem_sweep {
    size_t size;
    tandem_cache *within; /**< This namespace and those inside it. NULL: the whole cache. */
    tandem_bytes prefix;  /**< Literal bytes that the key, without its namespaces, starts with. */
    tandem_bytes pattern; /**< A glob for all of the key: * ? [a-z] [^a] and \. Empty: any. */
    bool (*accept)(void *context, const tandem_admin_name *key); /**< Or NULL. */
    int64_t keys_per_second; /**< Redis's keys scanned, other caches' too. 0: 50,000. */

    void (*meet)(void *context, const tandem_admin_name *key); /**< Each selected one. Or NULL. */
    /** Or NULL. Runs after each step, and last of all. False stops it, with TANDEM_CANCELLED. */
    bool (*progress)(void *context, const tandem_sweep_progress *progress);
    void *context;
} tandem_sweep;

#define TANDEM_SWEEP_INIT TANDEM_SIZED(tandem_sweep)

/** Counts the keys, and changes nothing.
 *
 * Returns: here and below, TANDEM_UNAVAILABLE also if a failover or a resharding may have hidden
 *   keys from the scan. */
TANDEM_API tandem_status tandem_admin_count(tandem_admin *admin, const tandem_sweep *sweep);

/** Invalidates the keys, with their loads in flight and the values built from them, and frees their
 * memory in Redis. Floors and write guards stay. Every instance's L1 is emptied at the start and at
 * the end, or a few seconds after this process dies. TANDEM_OK is the acknowledgement. */
TANDEM_API tandem_status tandem_admin_purge(tandem_admin *admin, const tandem_sweep *sweep);

/** A valid record. It lasts for the call that it is given to. */
typedef struct tandem_cached {
    tandem_admin_name key;
    bool not_found; /**< It is a loader's "not found". */
    tandem_bytes value;
    tandem_format format;
    int64_t schema, age_ms;
    int64_t version; /**< Or TANDEM_NONE. */
} tandem_cached;

/** Reads what a loader would give for the key now. `*value` must last until the next call.
 *
 * Returns: TANDEM_OK; TANDEM_NOT_FOUND if there is no such row; TANDEM_MISS to skip the key; or an
 *   error, which tandem_set_last_error() explains. */
typedef tandem_status (*tandem_truth_callback)(void *context, const tandem_cached *cached,
                                               tandem_bytes *value);

/** A stale value or, if `error` is set, one whose truth could not be read. */
typedef struct tandem_audit_finding {
    const tandem_cached *cached;
    const char *error;
    bool row_is_gone; /**< The truth is "not found". */
    tandem_bytes truth;
    bool is_repaired;
} tandem_audit_finding;

/** Start from TANDEM_AUDIT_INIT. The callbacks run on the caller's thread. */
typedef struct tandem_audit {
    size_t size;
    tandem_truth_callback truth; /**< Required. tandem/feeds/truth.h has two. */
    void *truth_context;
    /** Asked about a truth whose bytes differ. NULL: they always mean something else. */
    bool (*means_the_same)(const tandem_cached *cached, tandem_bytes truth);
    void (*report)(void *context, const tandem_audit_finding *finding); /**< Or NULL. */
    void *report_context;

    int64_t sample;            /**< This many values, drawn uniformly: up to 1,000,000. 0: all. */
    int64_t grace_ms;          /**< The longest from a commit to its invalidation. 0: 5 s. */
    int64_t checks_per_second; /**< Calls of `truth`. 0: 2,000. */
    int64_t schema;            /**< If `has_schema`, values with another are skipped. */
    bool has_schema;
    bool repair; /**< Invalidates each stale value. */
} tandem_audit;

#define TANDEM_AUDIT_INIT TANDEM_SIZED(tandem_audit)

/** Compares the values in Redis with their truth. One is stale if it differs, and `grace_ms` later
 * the very same record is still valid and still differs. `sweep` may be NULL, for all keys.
 *
 * Returns: TANDEM_OK, stale values or not; TANDEM_LOAD_FAILED if any truth could not be read. It
 *   gives up after ten such in a row. */
TANDEM_API tandem_status tandem_admin_audit(tandem_admin *admin, const tandem_sweep *sweep,
                                            const tandem_audit *audit);

#ifdef __cplusplus
}
#endif

#endif
