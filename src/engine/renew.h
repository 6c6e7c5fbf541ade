/* Keeps leases, and the stamps taken with them, alive while their values are loaded and sent. */
#ifndef TANDEM_ENGINE_RENEW_H
#define TANDEM_ENGINE_RENEW_H

#include "engine/claim.h"

/* Renews it until it is told to stop, or for max_load. */
void tandem_claim_start_renewing(tandem_claim *claim, uint64_t now_ms);
void tandem_claim_stop_renewing(tandem_claim *claim);

/* Spawns the renewals that are due. */
void tandem_claims_renew(tandem_engine *engine, uint64_t now_ms);

/* In a forked child. */
void tandem_claims_forget(tandem_engine *engine);

#endif
