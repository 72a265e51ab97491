/*
 * A change rewrites the whole table, so it has to clear all of these:
 *
 * H1. Enough recent reads, and a saving of MIN_GAIN_PERCENT over the declared layout.
 * H2. The rewrite pays for itself soon.
 * H3. The last change is SETTLE_MS old.
 * H4. If the table has an order already, the review before found a change worthwhile too.
 *
 * Going back needs the same margin, so two workloads of about equal weight cannot make it swing.
 */
#include "layout/auto.h"

#include "base/units.h"
#include "layout/store.h"

#include <inttypes.h>

#define REVIEW_INTERVAL_MS SN_DAY_MS
#define SETTLE_MS (7 * SN_DAY_MS)
#define MIN_GAIN_PERCENT 25
/* Someone may be about to choose from advice by a candidate's number. */
#define SPARED_ADVICE_MS (12 * SN_HOUR_MS)
#define WINDOW_MS (14 * SN_DAY_MS)
#define MIN_READS 10
#define MAX_PAYBACK_DAYS 30

typedef struct reviewer {
    const sn_op *op;
    sn_auto_layout_options options;
    int64_t now_ms;
    json_t *last_review;
    json_t *last_change;
    json_t *advice;
    json_t *review;
} reviewer;

static void conclude(reviewer *self, char *reason)
{
    sn_json_set_text(self->review, "reason", reason);
    free(reason);
}

/* Specs and file sizes are the owner's to change. */
static bool only_reorders(const json_t *candidate)
{
    return !sn_candidate_is(candidate, "changes_spec") &&
           !sn_candidate_is(candidate, "changes_file_size");
}

/* H1 and H2. Says why not. */
static bool is_worthwhile(reviewer *self, const json_t *best)
{
    const char *name = sn_json_string(best, "name", "");
    const json_t *first = json_array_get(json_object_get(self->advice, "candidates"), 0);
    int64_t reads = sn_json_int(json_object_get(self->advice, "workload"), "reads", 0);
    double gain = json_number_value(json_object_get(best, "saving_over_declared_percent"));
    const json_t *payback = json_object_get(json_object_get(best, "rewrite"), "payback_days");
    if (sn_candidate_is(best, "declared"))
        conclude(self,
                 sn_strf("%s%s", sn_json_string(self->advice, "reason", ""),
                         best == first ? "" : ", but only `layout apply` changes specs and sizes"));
    else if (reads < MIN_READS)
        conclude(self, sn_strf("%" PRId64 " recent reads are too few to go by", reads));
    else if (gain < MIN_GAIN_PERCENT)
        conclude(self, sn_strf("%s would save %.0f%%, and a change takes %d%%", name, gain,
                               MIN_GAIN_PERCENT));
    else if (!json_is_number(payback) || json_number_value(payback) > MAX_PAYBACK_DAYS)
        conclude(self, sn_strf("%s would not pay for its rewrite within %d days", name,
                               MAX_PAYBACK_DAYS));
    else
        return true;
    return false;
}

static void decide(reviewer *self)
{
    const json_t *best = sn_layout_first_candidate(self->advice, only_reorders);
    if (!is_worthwhile(self, best))
        return;
    json_object_set_new(self->review, "favoured", sn_design_extract(best));
    const json_t *current = sn_layout_first_candidate(self->advice, sn_candidate_is_current);
    bool has_order = json_array_size(json_object_get(current, "sort_by")) > 0;
    int64_t changed_ms = sn_json_int(self->last_change, "changed_ms", 0);
    bool is_confirmed = json_object_get(self->last_review, "favoured") && /* H4 */
                        sn_json_int(self->last_review, "reviewed_ms", 0) > changed_ms;
    int64_t age_ms = self->now_ms - changed_ms;
    char *finding = sn_strf(
        "%s would save %.0f%% of what recent queries read", sn_json_string(best, "name", ""),
        json_number_value(json_object_get(best, "saving_over_declared_percent")));

    if (!self->options.may_change) {
        conclude(self, sn_strf("%s; `layout apply` would set it", finding));
    } else if (self->last_change && age_ms < SETTLE_MS) { /* H3 */
        conclude(self, sn_strf("%s, but the last change has %s left to settle", finding,
                               sn_format_duration(SETTLE_MS - age_ms).text));
    } else if (has_order && !is_confirmed) {
        conclude(self, sn_strf("%s; the next review has to confirm that", finding));
    } else {
        json_t *design = sn_design_extract(best);
        json_object_del(design, "partition_by");
        json_object_del(design, "target_file_size_bytes");
        json_object_set_new(self->review, "change",
                            sn_layout_propose(design, self->advice, best, "auto", finding));
        json_decref(design);
        conclude(self, sn_strdup(finding));
    }
    free(finding);
}

static sn_status run_review(reviewer *self, const char *source, sn_error *err)
{
    const sn_op *op = self->op;
    const char *table = op->table_id->text;
    bool is_read;
    SN_TRY(sn_usage_exists(op->state, source, table, self->now_ms - WINDOW_MS, &is_read, err));
    if (!is_read) {
        conclude(self, sn_strf("no stored query has read it in the last %s",
                               sn_format_duration(WINDOW_MS).text));
        return SN_OK;
    }
    json_t *design = json_object();
    if (self->options.target_file_size_bytes)
        sn_json_set_int(design, "target_file_size_bytes", self->options.target_file_size_bytes);
    sn_advise_options options = {design, .since_ms = self->now_ms - WINDOW_MS,
                                 .spared_ms = SPARED_ADVICE_MS};
    sn_status status = sn_layout_advise(op, &options, &self->advice, err);
    json_decref(design);
    /* This will not pass by itself, so it counts as a review and is not tried on every run. */
    if (status == SN_UNSUPPORTED)
        conclude(self, sn_strf("no advice can be given: %s", err->message));
    else
        SN_TRY(status);
    SN_TRY(sn_layout_load_change(op->state, source, table, &self->last_change, err));
    json_object_set_new(self->review, "reviewed", json_true());
    sn_json_set_int(self->review, "reviewed_ms", self->now_ms);
    sn_json_set_text(self->review, "reviewed_at", sn_format_time(self->now_ms).text);
    json_object_set_new(self->review, "may_change", json_boolean(self->options.may_change));
    if (self->advice)
        decide(self);
    return sn_layout_store_review(op->state, source, table, self->review, self->now_ms, err);
}

static bool is_due(const reviewer *self)
{
    int64_t age_ms = self->now_ms - sn_json_int(self->last_review, "reviewed_ms", 0);
    bool was_allowed = json_is_true(json_object_get(self->last_review, "may_change"));
    return !self->last_review || age_ms >= REVIEW_INTERVAL_MS ||
           (self->options.may_change && !was_allowed);
}

sn_status sn_auto_layout_review(const sn_op *op, const sn_auto_layout_options *options,
                                json_t **out, sn_error *err)
{
    reviewer self = {op, *options, sn_clock_now_ms(op->env->clock),
                     .review = json_pack("{sb}", "reviewed", false)};
    char *source = sn_catalog_source(op->catalog);
    sn_status status;
    *out = NULL;
    SN_CHECK(sn_layout_load_review(op->state, source, op->table_id->text, &self.last_review, err));
    if (!is_due(&self))
        conclude(&self, sn_strf("as of %s, %s", sn_json_string(self.last_review, "reviewed_at", ""),
                                sn_json_string(self.last_review, "reason", "")));
    else if (op->dry_run)
        conclude(&self, sn_strdup("a review is due, which a dry run leaves out"));
    else
        SN_CHECK(run_review(&self, source, err));
    *out = json_incref(self.review);
done:
    json_decref(self.review);
    json_decref(self.advice);
    json_decref(self.last_change);
    json_decref(self.last_review);
    free(source);
    return status;
}
