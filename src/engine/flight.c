#include "engine/flight.h"

#include "base/hash.h"

void tandem_flights_init(tandem_flights *flights, uint64_t seed) {
    flights->seed = seed;
    for (size_t i = 0; i < TANDEM_FLIGHT_STRIPES; i++)
        pthread_mutex_init(&flights->stripes[i].lock, NULL);
}

void tandem_flights_destroy(tandem_flights *flights) {
    for (size_t i = 0; i < TANDEM_FLIGHT_STRIPES; i++)
        pthread_mutex_destroy(&flights->stripes[i].lock);
}

void tandem_flights_forget(tandem_flights *flights) {
    tandem_flights_init(flights, flights->seed);
    memset((void *)flights->buckets, 0, sizeof flights->buckets);
    flights->forks++;
}

static size_t bucket_of(const tandem_flights *flights, tandem_bytes text) {
    return tandem_hash(text, flights->seed) % TANDEM_FLIGHT_BUCKETS;
}

static pthread_mutex_t *lock_bucket(tandem_flights *flights, size_t bucket) {
    pthread_mutex_t *lock = &flights->stripes[bucket % TANDEM_FLIGHT_STRIPES].lock;
    pthread_mutex_lock(lock);
    return lock;
}

static bool is_for(const tandem_flight *flight, tandem_bytes text) {
    return tandem_bytes_equal((tandem_bytes){flight->name, flight->name_size}, text);
}

void tandem_flights_wake(tandem_flights *flights, tandem_bytes name) {
    tandem_bytes text = tandem_bytes_after(name, 1);
    size_t bucket = bucket_of(flights, text);
    pthread_mutex_t *lock = lock_bucket(flights, bucket);
    for (tandem_flight *flight = flights->buckets[bucket]; flight; flight = flight->next)
        if (is_for(flight, text)) flight->leader->wake(flight->leader);
    pthread_mutex_unlock(lock);
}

static tandem_flight *create(tandem_flights *flights, const tandem_boarding *boarding,
                             tandem_bytes text, tandem_op *leader, size_t bucket) {
    tandem_flight *flight = malloc(sizeof *flight + text.size);
    if (!flight) return NULL;
    *flight = (tandem_flight){.forks = flights->forks,
                              .references = 1,
                              .leader = leader,
                              .start = boarding->start,
                              .schema = boarding->schema,
                              .refreshes = boarding->refreshes,
                              .bucket = bucket,
                              .name_size = text.size};
    memcpy(flight->name, text.data, text.size);
    DL_PREPEND(flights->buckets[bucket], flight);
    return flight;
}

bool tandem_flight_board(tandem_flights *flights, const tandem_boarding *boarding,
                         tandem_seat *seat) {
    tandem_bytes text = tandem_bytes_after(boarding->name, 1);
    size_t bucket = bucket_of(flights, text);
    pthread_mutex_t *lock = lock_bucket(flights, bucket);
    tandem_flight *flight = flights->buckets[bucket];
    while (flight && (!is_for(flight, text) || flight->schema != boarding->schema ||
                      (flight->refreshes && boarding->shuns_refreshes)))
        flight = flight->next;
    seat->leads = !flight || !boarding->suits(seat, &flight->start, boarding->start.began_ms);
    if (!seat->leads) {
        flight->references++;
        DL_APPEND(flight->passengers, seat);
    } else {
        flight = create(flights, boarding, text, seat->op, bucket);
    }
    seat->flight = flight;
    pthread_mutex_unlock(lock);
    return flight != NULL;
}

void tandem_flight_restart(tandem_flights *flights, tandem_seat *seat, const tandem_start *start) {
    if (!seat->flight) return;
    pthread_mutex_t *lock = lock_bucket(flights, seat->flight->bucket);
    seat->flight->start = *start;
    pthread_mutex_unlock(lock);
}

static void release(tandem_seat *seat) {
    tandem_flight *flight = seat->flight;
    seat->flight = NULL;
    if (--flight->references) return;
    tandem_builder_free(&flight->cargo);
    free(flight);
}

static void stow(tandem_flight *flight, tandem_status status, const tandem_result *result) {
    tandem_builder *cargo = &flight->cargo;
    if (result) {
        tandem_record *record = &flight->result.record;
        flight->result = *result;
        tandem_builder_add(cargo, record->stamps);
        tandem_builder_add(cargo, record->value);
        record->stamps.data = cargo->buffer.data;
        if (!cargo->failed) record->value.data = cargo->buffer.data + record->stamps.size;
    } else if (tandem_is_error(status)) {
        tandem_builder_add(cargo, tandem_str(tandem_last_error()));
    }
    flight->status = cargo->failed ? TANDEM_MISS : status;
}

/* The copy is made between two turns of the lock, since the value may be large. */
void tandem_flight_land(tandem_flights *flights, tandem_seat *seat, tandem_status status,
                        const tandem_result *result) {
    tandem_flight *flight = seat->flight;
    if (!flight) return;
    pthread_mutex_t *lock = lock_bucket(flights, flight->bucket);
    bool listed = flight->forks == flights->forks, awaited = listed && flight->passengers;
    if (listed) DL_DELETE(flights->buckets[flight->bucket], flight);
    pthread_mutex_unlock(lock);
    if (awaited) {
        stow(flight, status, result);
        pthread_mutex_lock(lock);
        flight->landed = true;
        for (tandem_seat *each = flight->passengers; each; each = each->next)
            each->op->wake(each->op);
        pthread_mutex_unlock(lock);
    }
    release(seat);
}

void tandem_flight_leave(tandem_flights *flights, tandem_seat *seat) {
    pthread_mutex_t *lock = lock_bucket(flights, seat->flight->bucket);
    DL_DELETE(seat->flight->passengers, seat);
    pthread_mutex_unlock(lock);
    release(seat);
}
