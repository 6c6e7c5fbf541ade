/* The read that verifies a hit. It is a refresh whose ask `verifies`: it notes what each tier
 * serves, runs the loader with no flight and no lease, and compares. It stores nothing, and ends
 * with TANDEM_MISS or an error, either of which leaves the caller its hit. */
#ifndef TANDEM_ENGINE_VERIFY_H
#define TANDEM_ENGINE_VERIFY_H

#include "engine/read.h"

/* Its first step, and what follows a loader that did not fail. */
tandem_step tandem_verify;
tandem_need tandem_verify_compare(tandem_read *read, uint64_t now_ms);

/* Accepts NULL. */
void tandem_evidence_free(struct tandem_evidence *evidence);

#endif
