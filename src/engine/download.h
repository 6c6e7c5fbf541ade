/* Fetches filters from Redis: when one is opened or built, and after each clear or new session. */
#ifndef TANDEM_ENGINE_DOWNLOAD_H
#define TANDEM_ENGINE_DOWNLOAD_H

#include "engine/sieve.h"

/* An operation, to be run and then destroyed; or NULL if memory ran out. */
tandem_op *tandem_download_create(tandem_sieve *sieve);

/* Spawns those that are due. */
void tandem_downloads_if_due(tandem_engine *engine, uint64_t now_ms);

#endif
