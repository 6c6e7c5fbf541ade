/* Renews this instance's guards. One that Redis has lost is put back, and its key invalidated
 * again, since it may have been filled meanwhile. */
#ifndef TANDEM_ENGINE_REGUARD_H
#define TANDEM_ENGINE_REGUARD_H

#include "engine/engine.h"

void tandem_guards_renew(tandem_engine *engine, uint64_t now_ms);

#endif
