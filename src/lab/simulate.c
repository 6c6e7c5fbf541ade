/* A run reads its source once, however many policies and capacities it has. A sweep and `opt` need
 * a survey first: one to learn how much there is to hold, the other to see the future. */
#include "lab/belt.h"
#include "lab/fleet.h"

#include "base/memory.h"

enum { SWEEP_STEPS = 12, SMALLEST_SWEEP_BYTES = 4096, MOST_SWEPT_ENTRIES = 2000000 };

typedef struct run {
    tandem_sink sink;
    tandem_plan *plan;
    tandem_feed feed;
    tandem_parcel parcel;
    bool surveying, needs_future;
    tandem_census census;
    tandem_future future;

    tandem_capacity sweep[SWEEP_STEPS];
    const tandem_capacity *capacities;
    size_t capacity_count;

    tandem_facts facts; /* as the jobs see them */
    /* With no bound, L2 holds all that any L1 does, so one that sees every read serves them all. */
    tandem_tier *l2;
    tandem_fleet *fleets;
    size_t fleet_count;
    tandem_belt *belt;
} run;

tandem_status tandem_source_check(const tandem_trace *trace, const tandem_workload *workload) {
    const tandem_workload usual = TANDEM_WORKLOAD_INIT;
    tandem_status status = tandem_trace_check(trace);
    if (status != TANDEM_OK) return status;
    if (!trace->path) return tandem_generator_init(&(tandem_generator){0}, workload);
    if (workload->name) return tandem_fail(TANDEM_INVALID, "give a trace or --workload, not both");
    if (workload->keys == usual.keys && workload->skew == usual.skew &&
        workload->write_share == 0 && !workload->tags)
        return TANDEM_OK;
    return tandem_fail(TANDEM_INVALID,
                       "--keys, --skew, --write-percent and --tags need --workload");
}

tandem_status tandem_plan_check(const tandem_plan *plan) {
    if (plan->instances > TANDEM_MOST_INSTANCES)
        return tandem_fail(TANDEM_INVALID, "the limit is %d instances", TANDEM_MOST_INSTANCES);
    if (plan->value_size != TANDEM_UNSET && plan->value_size > TANDEM_MAX_VALUE_SIZE)
        return tandem_fail(TANDEM_INVALID, "the limit for a value is 64 MiB");
    tandem_status status = tandem_tier_check(NULL, plan->l2_capacity, 1);
    for (size_t i = 0; i < plan->policy_count && status == TANDEM_OK; i++)
        status = tandem_tier_check(tandem_is_opt(plan->policies[i]) ? NULL : plan->policies[i],
                                   (tandem_capacity){0}, plan->shards);
    for (size_t i = 0; i < plan->capacity_count && status == TANDEM_OK; i++)
        status = tandem_tier_check(NULL, plan->capacities[i], plan->shards);
    return status == TANDEM_OK ? tandem_source_check(&plan->trace, &plan->workload) : status;
}

/* Entries go 1, 2, 5, 10; bytes double. */
static uint64_t step_after(tandem_capacity capacity) {
    uint64_t digit = capacity.amount;
    while (digit % 10 == 0) digit /= 10;
    return !capacity.in_bytes && digit == 2 ? capacity.amount / 2 * 5 : capacity.amount * 2;
}

/* The last steps up to one that holds everything, with a tenth to spare for uneven shards. */
static void plan_sweep(run *self) {
    const tandem_facts *facts = &self->feed.traffic.facts;
    bool in_bytes = facts->has_sizes || self->plan->value_size != TANDEM_UNSET;
    double needed = (double)(in_bytes ? self->census.bytes : self->census.keys) * 1.1 *
                    facts->one_key_in / facts->instances;
    if (self->census.keys > MOST_SWEPT_ENTRIES)
        needed *= (double)MOST_SWEPT_ENTRIES / (double)self->census.keys / 1.2;
    tandem_capacity step = {in_bytes ? SMALLEST_SWEEP_BYTES : 1, in_bytes};
    size_t count = 0;
    for (bool enough = false; !enough; step.amount = step_after(step)) {
        if (tandem_tier_check(NULL, step, self->plan->shards) != TANDEM_OK) continue;
        if (count == SWEEP_STEPS) memmove(self->sweep, self->sweep + 1, --count * sizeof step);
        self->sweep[count++] = step;
        enough = (double)step.amount >= needed;
    }
    self->capacities = self->sweep;
    self->capacity_count = count;
}

static bool run_job(void *context, size_t job, const tandem_parcel *parcel) {
    run *self = context;
    if (job < self->fleet_count) return tandem_fleet_serve(&self->fleets[job], parcel);
    return tandem_census_take(&self->census, self->plan, self->facts.instances, parcel);
}

static bool start_jobs(run *self) {
    const tandem_plan *plan = self->plan;
    size_t count = plan->policy_count * self->capacity_count;
    self->facts = self->feed.traffic.facts;
    self->fleets = tandem_calloc_lines(count * sizeof *self->fleets);
    if (!self->fleets) return false;
    self->fleet_count = count;
    for (size_t i = 0; i < count; i++) {
        tandem_fleet *fleet = &self->fleets[i];
        fleet->plan = plan;
        fleet->score.policy = plan->policies[i / self->capacity_count];
        fleet->score.capacity = self->capacities[i % self->capacity_count];
        if (!tandem_fleet_start(fleet, &self->facts, &self->future)) return false;
    }
    if (self->feed.traffic.has_l2 && !plan->l2_capacity.amount) {
        self->l2 = tandem_tier_create("lru", plan->l2_capacity, 1);
        if (!self->l2) return false;
    }
    return (self->belt = tandem_belt_start(count + 1, plan->threads, run_job, self)) != NULL;
}

static bool survey_parcel(run *self) {
    uint32_t instances = self->feed.traffic.facts.instances;
    return (self->capacity_count ||
            tandem_census_take(&self->census, self->plan, instances, &self->parcel)) &&
           (!self->needs_future ||
            tandem_future_extend(&self->future, instances, &self->parcel.batch));
}

static bool replay_parcel(run *self) {
    if (!self->belt && !start_jobs(self)) return false;
    tandem_batch *batch = &self->parcel.batch;
    for (size_t i = 0; self->l2 && i < batch->count; i++)
        if (!tandem_tier_supply(self->l2, &batch->requests[i], batch->tags,
                                &self->parcel.supplies[i]))
            return false;
    return tandem_belt_send(self->belt, &self->parcel);
}

static tandem_status flush(tandem_sink *sink) {
    run *self = TANDEM_OWNER(sink, run, sink);
    if (!sink->batch->count) return TANDEM_OK;
    if (self->plan->local_ttl_ms == TANDEM_UNSET)
        self->plan->local_ttl_ms = sink->facts.local_ttl_ms;
    tandem_feed_complete(&self->feed, &sink->facts, &self->parcel);
    if (!self->surveying && self->needs_future && self->feed.traffic.reads > self->future.count)
        return tandem_fail(TANDEM_INVALID, "the trace grew while it was being read; use a copy");
    if (!(self->surveying ? survey_parcel(self) : replay_parcel(self))) return tandem_no_memory();
    sink->batch->count = sink->batch->tag_count = 0;
    if (self->plan->on_progress)
        self->plan->on_progress(self->plan->context, self->surveying, self->feed.position,
                                sink->progress);
    return TANDEM_OK;
}

static tandem_status read_source(run *self, bool surveying) {
    tandem_plan *plan = self->plan;
    self->surveying = surveying;
    self->feed = (tandem_feed){.plan = plan};
    self->sink = (tandem_sink){.batch = &self->parcel.batch, .flush = flush};
    tandem_status status = plan->trace.path ? tandem_trace_read(&plan->trace, &self->sink)
                                            : tandem_workload_read(&plan->workload, &self->sink);
    if (status == TANDEM_OK) status = flush(&self->sink);
    if (status != TANDEM_OK || self->feed.traffic.reads) return status;
    return tandem_fail(TANDEM_INVALID, "%s has no reads",
                       plan->trace.path ? tandem_trace_name(&plan->trace) : "the workload");
}

static tandem_status survey(run *self) {
    tandem_status status = read_source(self, true);
    if (status == TANDEM_OK && !self->capacity_count) plan_sweep(self);
    tandem_ledger_free(&self->future.ledger);
    tandem_ledger_free(&self->census.ledger);
    self->census = (tandem_census){0};
    return status;
}

/* The causes add up to the misses, even where they are estimates. */
static void explain_misses(tandem_score *score, const tandem_census *census, uint64_t reads) {
    uint64_t left = reads - score->hits;
    for (size_t cause = 0; cause < TANDEM_CAUSE_CAPACITY; cause++)
        left -= score->misses[cause] = tandem_min(census->misses[cause], left);
    score->misses[TANDEM_CAUSE_CAPACITY] = left;
}

static void recommend(tandem_score *scores, size_t count, uint64_t reads) {
    tandem_score *best = scores;
    for (size_t i = 0; i < count; i++)
        if (scores[i].hits > best->hits) best = &scores[i];
    tandem_score *chosen = best;
    for (size_t i = 0; i < count; i++)
        if ((best->hits - scores[i].hits) * 100 <= reads && scores[i].bytes < chosen->bytes)
            chosen = &scores[i];
    chosen->recommended = true;
}

/* Whether the few hottest keys fell in a sample swings its count of reads, but hardly its misses.
 * So the count is set to the sample's due share, and the difference taken as hits (SHARDS-adj). */
static void correct_for_sampling(tandem_results *outcome, uint64_t all_reads) {
    tandem_traffic *traffic = &outcome->traffic;
    if (traffic->facts.one_key_in == 1 || !all_reads) return;
    uint64_t reads = tandem_max(all_reads / traffic->facts.one_key_in, 1), bytes = 0;
    for (size_t i = 0; i < outcome->count; i++) {
        reads = tandem_max(reads, traffic->reads - outcome->scores[i].hits);
        bytes = tandem_max(bytes, traffic->read_bytes - outcome->scores[i].hit_bytes);
    }
    double scale = (double)reads / (double)traffic->reads;
    bytes = tandem_max(bytes, (uint64_t)((double)traffic->read_bytes * scale));
    for (size_t i = 0; i < outcome->count; i++) {
        outcome->scores[i].hits += reads - traffic->reads;
        outcome->scores[i].hit_bytes += bytes - traffic->read_bytes;
    }
    traffic->reads = reads;
    traffic->read_bytes = bytes;
}

static tandem_status conclude(const run *self, tandem_results *outcome) {
    const tandem_census *census = &self->census;
    uint64_t reads = self->feed.traffic.reads;
    *outcome = (tandem_results){.plan = self->plan,
                                .traffic = self->feed.traffic,
                                .estimated = census->ledger.halvings || census->ledger.forgot_tags,
                                .scores = calloc(self->fleet_count, sizeof *outcome->scores),
                                .count = self->fleet_count,
                                .per_policy = self->capacity_count,
                                .unavoidable = reads};
    if (!outcome->scores) return tandem_no_memory();
    double entry_bytes = census->keys ? (double)census->bytes / (double)census->keys : 1;
    for (size_t i = 0; i < outcome->count; i++) {
        tandem_score *score = &outcome->scores[i];
        *score = self->fleets[i].score;
        score->bytes =
            (double)score->capacity.amount * (score->capacity.in_bytes ? 1 : entry_bytes);
        explain_misses(score, census, reads);
        outcome->unavoidable = tandem_min(
            outcome->unavoidable, reads - score->hits - score->misses[TANDEM_CAUSE_CAPACITY]);
    }
    memcpy(outcome->traffic.facts.caveat, self->sink.facts.caveat, sizeof self->sink.facts.caveat);
    correct_for_sampling(outcome, self->sink.facts.all_reads);
    for (size_t i = 0; i < outcome->count; i += outcome->per_policy)
        recommend(&outcome->scores[i], outcome->per_policy, outcome->traffic.reads);
    return TANDEM_OK;
}

static tandem_status execute(run *self, tandem_results *outcome) {
    tandem_plan *plan = self->plan;
    self->capacities = plan->capacities;
    self->capacity_count = plan->capacity_count;
    for (size_t i = 0; i < plan->policy_count; i++)
        self->needs_future |= tandem_is_opt(plan->policies[i]);
    bool twice = self->needs_future || !plan->capacity_count;
    tandem_status status = plan->trace.path ? tandem_trace_open(&plan->trace, twice) : TANDEM_OK;
    if (status == TANDEM_OK && twice) status = survey(self);
    if (status == TANDEM_OK) status = read_source(self, false);
    if (self->belt && !tandem_belt_finish(self->belt)) status = tandem_no_memory();
    return status == TANDEM_OK ? conclude(self, outcome) : status;
}

tandem_status tandem_simulate(tandem_plan *plan, tandem_results *outcome) {
    *outcome = (tandem_results){0};
    tandem_status status = tandem_plan_check(plan);
    if (status != TANDEM_OK) return status;
    run *self = calloc(1, sizeof *self);
    if (!self) return tandem_no_memory();
    self->plan = plan;
    status = execute(self, outcome);
    for (size_t i = 0; i < self->fleet_count; i++) tandem_fleet_stop(&self->fleets[i]);
    free(self->fleets);
    tandem_tier_destroy(self->l2);
    tandem_ledger_free(&self->census.ledger);
    free(self->future.links);
    tandem_trace_close(&plan->trace);
    free(self);
    return status;
}
