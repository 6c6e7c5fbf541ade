/* Applies an invalidation to this instance: the journal first, and then L1. See keep.h. */
#ifndef TANDEM_ENGINE_APPLY_H
#define TANDEM_ENGINE_APPLY_H

#include "engine/engine.h"

/* A name that is not well formed clears the instance. `position` is the writer's, or empty. */
void tandem_apply_at(tandem_engine *engine, tandem_bytes name, tandem_bytes position);

static inline void tandem_apply(tandem_engine *engine, tandem_bytes name) {
    tandem_apply_at(engine, name, (tandem_bytes){NULL, 0});
}

#endif
