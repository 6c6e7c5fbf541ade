/* Looks for many keys in Redis at once, with no flights. A key that this does not answer goes on to
 * a read of its own, with what was learned. */
#ifndef TANDEM_ENGINE_SURVEY_H
#define TANDEM_ENGINE_SURVEY_H

#include "engine/read.h"

typedef struct tandem_survey {
    tandem_op op;
    tandem_engine *engine;
    tandem_sought *keys;
    size_t count;
    tandem_fetch fetch;
} tandem_survey;

/* Whether a request may begin with one. */
static inline bool tandem_survey_suits(const tandem_engine *engine, const tandem_request *request) {
    return engine->settings.has_redis && !request->ask.bypass && !request->outer &&
           !request->refreshes;
}

/* `keys` is borrowed. */
void tandem_survey_init(tandem_survey *survey, tandem_engine *engine, tandem_sought *keys,
                        size_t count);
void tandem_survey_free(tandem_survey *survey);

/* Once it has ended. True if that gives the key's answer; if not, tandem_read_hint() is next. */
bool tandem_survey_answers(tandem_engine *engine, const tandem_sought *key,
                           const tandem_request *request, tandem_verdict *verdict);

#endif
