/* This instance's copy of a namespace's filter.
 *
 * An added key is announced like an invalidation, so a copy is proven as an L1 entry is: by the era
 * and time at which it was asked for. Keys added while a copy is on its way are recorded, and put
 * in when it arrives.
 * Locks: `sieves.lock` guards the list and every sieve, and nothing is taken under it. */
#ifndef TANDEM_ENGINE_SIEVE_H
#define TANDEM_ENGINE_SIEVE_H

#include "engine/engine.h"
#include "wire/bloom.h"

/* The hashes of the keys added since it began. */
typedef struct tandem_recorder {
    tandem_builder hashes;
    tandem_start start;
    uint64_t number; /* in the order begun */
    bool listed;
    struct tandem_recorder *prev, *next;
} tandem_recorder;

typedef struct tandem_sieve {
    tandem_engine *engine;
    size_t references;
    tandem_builder path;
    tandem_bloom bloom;
    tandem_start start;
    uint64_t until_ms;
    tandem_recorder *recorders;
    uint64_t recorder_count, copy_number; /* a later copy is not replaced by an earlier one */

    uint64_t asked_era, ask_at_ms; /* Redis is asked again in another era, or at that time */
    struct tandem_sieve *prev, *next;
} tandem_sieve;

/* Finds or makes the one of a namespace. NULL if memory ran out. */
tandem_sieve *tandem_sieve_open(tandem_engine *engine, tandem_bytes path);
void tandem_sieve_retain(tandem_sieve *sieve);
void tandem_sieve_release(tandem_sieve *sieve);

bool tandem_sieve_ready(tandem_sieve *sieve, uint64_t now_ms);
bool tandem_sieve_denies(tandem_sieve *sieve, tandem_bytes key, uint64_t now_ms);

/* Applies a name of the kind MEMBER or BUILT. */
void tandem_sieves_apply(tandem_engine *engine, tandem_name_parts name);

void tandem_recorder_start(tandem_sieve *sieve, tandem_recorder *recorder, uint64_t now_ms);

/* Stops the recorder if it runs, and makes `bloom`, if given, the copy until `until_ms`. False if
 * it lost track. It takes `bloom` either way. */
bool tandem_recorder_finish(tandem_sieve *sieve, tandem_recorder *recorder, tandem_bloom *bloom,
                            uint64_t until_ms);

/* In a forked child. */
void tandem_sieves_forget_downloads(tandem_engine *engine);

/* The name of a namespace's filter or its log. The two share a slot. */
void tandem_sieve_name(tandem_builder *out, tandem_kind kind, tandem_bytes path);
void tandem_sieve_add_key(const tandem_engine *engine, tandem_batch *batch, tandem_kind kind,
                          tandem_bytes path);

/* Adds the command that puts a name of the kind MEMBER in Redis's filter. */
void tandem_sieve_add_command(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name);

#endif
