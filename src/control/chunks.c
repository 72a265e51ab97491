#include "control/chunks.h"

#include "base/units.h"
#include "control/effects.h"
#include "control/governor.h"
#include "control/remote.h"
#include "state/jobs.h"

#define MAX_FAILURES_IN_A_ROW 3
#define MAX_LISTED_REROUTES 100

typedef enum fate {
    OPEN,     /* No destination has taken it yet. */
    DEFERRED, /* One would, but is busy. */
    FAILED,
    SENT,
    REPEATED, /* An engine has done it already, and little or nothing has changed since. */
    NATIVE,
} fate;

/* A partition, or all of the table. */
typedef struct piece {
    const sn_work_item *item;
    fate fate;
    sn_text refusals;                  /* By each destination so far. */
    const sn_destination *destination; /* That decided its fate. */
    char *cause;                       /* For DEFERRED and FAILED. */
} piece;

typedef struct chunk {
    piece **pieces;
    size_t count;
} chunk;

typedef struct dealer {
    const sn_op *op;
    const sn_route *route;
    const sn_rehearsal *rehearsal;
    piece *pieces;
    size_t count;
    bool is_stale;
    bool has_open_job; /* Then nothing more is sent for this table. */

    /* The destination at hand. */
    sn_destination *destination;
    bool is_named;
    int failures_in_a_row;
    fate closed; /* OPEN while it takes work; else what becomes of the chunks it would take. */
    sn_error closed_cause;
} dealer;

static void decide(dealer *self, chunk part, fate outcome, const char *cause)
{
    for (size_t i = 0; i < part.count; i++) {
        piece *each = part.pieces[i];
        each->fate = outcome;
        each->destination = self->destination;
        free(each->cause);
        each->cause = sn_strdup(cause);
    }
    if (outcome != FAILED && outcome != DEFERRED && !json_object_get(self->op->receipt, "engine"))
        sn_json_set_text(self->op->receipt, "engine", self->destination->name);
}

static void refuse(const dealer *self, chunk part, const char *reason)
{
    for (size_t i = 0; i < part.count; i++) {
        sn_text *refusals = &part.pieces[i]->refusals;
        sn_text_printf(refusals, "%s%s: %s", refusals->size ? "; " : "", self->destination->name,
                       reason);
    }
}

static void close_destination(dealer *self, fate outcome, const char *cause)
{
    self->closed = outcome;
    sn_error_set(&self->closed_cause, "%s", cause);
}

/* Release it with clear_work. */
static sn_work work_of(const dealer *self, chunk part)
{
    sn_work work = self->rehearsal->whole;
    json_t *partitions = part.pieces[0]->item->partition ? json_array() : NULL;
    json_t *paths = json_array();
    for (size_t i = 0; i < part.count; i++) {
        const sn_work_item *item = part.pieces[i]->item;
        json_array_append(partitions, item->partition);
        json_array_extend(paths, item->paths);
        work.largest_file_bytes = SN_MAX(work.largest_file_bytes, item->largest_file_bytes);
        work.has_foreign_files |= item->has_foreign_files;
    }
    work.spares_ordered = part.pieces[0]->item->spares_ordered;
    work.partitions = partitions;
    work.paths = paths;
    return work;
}

static void clear_work(sn_work *work)
{
    json_decref((json_t *)work->partitions);
    json_decref((json_t *)work->paths);
}

static sn_status render(sn_engine *engine, const sn_work *work, sn_strings *out, sn_error *err)
{
    sn_strings_clear(out);
    SN_TRY(engine->kind->accepts(engine, work, err));
    return engine->kind->run ? SN_OK : engine->kind->render(engine, work, out, err);
}

/* Other engines do not leave files as our planner would, so it could find the same work for ever.
 */
static sn_status is_repeat(const dealer *self, const char *statement, bool *out, sn_error *err)
{
    const sn_work *work = &self->rehearsal->whole;
    const sn_metadata *metadata = work->metadata;
    *out = false;
    if (sn_operation_deletes_files(work->operation) ||
        json_is_true(json_object_get(work->options, "rewrite_all")) ||
        json_is_true(json_object_get(work->options, "recompute")))
        return SN_OK;

    int64_t left_id;
    char *source = sn_catalog_source(self->op->catalog);
    sn_status status = sn_jobs_find_success(self->op->state, source, self->op->table_id->text,
                                            statement, &left_id, err);
    free(source);
    SN_TRY(status);
    const sn_snapshot *at;
    SN_TRY(sn_branch_head(metadata, sn_json_string(work->options, "branch", SN_MAIN_BRANCH), &at,
                          err));
    for (size_t steps = 0; at && at->id != left_id && steps < metadata->snapshot_count; steps++) {
        if (!sn_operation_is_by_partition(work->operation) ||
            !sn_str_equal(at->operation, "replace"))
            return SN_OK;
        at = sn_metadata_snapshot(metadata, at->parent_id);
    }
    *out = at && at->id == left_id;
    return SN_OK;
}

static void note_outcome(dealer *self, chunk part, sn_status outcome, const sn_error *cause)
{
    self->failures_in_a_row = outcome == SN_OK ? 0 : self->failures_in_a_row + 1;
    self->has_open_job = outcome == SN_COMMIT_UNKNOWN;
    if (outcome == SN_OK) {
        decide(self, part, SENT, NULL);
    } else if (outcome == SN_CONFLICT) {
        close_destination(self, DEFERRED, cause->message);
        decide(self, part, DEFERRED, cause->message);
    } else {
        decide(self, part, FAILED, cause->message);
        if (self->has_open_job || self->failures_in_a_row == MAX_FAILURES_IN_A_ROW)
            close_destination(self, DEFERRED, "not sent, because earlier statements failed");
    }
}

/* SN_UNSUPPORTED if the endpoint, now that its version is known, refuses the work after all. */
static sn_status admit_and_send(dealer *self, chunk part, const sn_work *work,
                                sn_strings *statements, sn_error *err)
{
    sn_destination *destination = self->destination;
    sn_admission admission;
    sn_status status = sn_governor_admit(
        self->op, destination, self->route->may_wait ? destination->wait_ms : 0, &admission, err);
    if (status == SN_CANCELLED)
        return status;
    if (status != SN_OK) {
        bool will_pass = status == SN_CONFLICT || (status == SN_IO && self->route->governed);
        close_destination(self, will_pass ? DEFERRED : FAILED, err->message);
        decide(self, part, self->closed, err->message);
        return SN_OK;
    }

    self->is_stale = admission.waited && sn_operation_deletes_files(work->operation);
    if (!self->is_stale)
        status = render(admission.endpoint->engine, work, statements, err);
    if (!self->is_stale && status == SN_OK) {
        if (!json_object_get(self->op->receipt, "engine"))
            sn_json_set_text(self->op->receipt, "engine", destination->name);
        for (size_t i = 0; i < statements->count && status == SN_OK; i++)
            status = sn_remote_run(self->op, destination, admission.endpoint, self->rehearsal, work,
                                   statements->items[i], i + 1 == statements->count, err);
        note_outcome(self, part, status, err);
        status = status == SN_CANCELLED ? status : SN_OK;
    }
    sn_lock_release(admission.slot);
    return status;
}

static sn_status take(dealer *self, chunk part, const sn_work *work, sn_strings *statements,
                      sn_error *err)
{
    bool repeats = false;
    if (statements->count)
        SN_TRY(is_repeat(self, statements->items[statements->count - 1], &repeats, err));
    /* The last one is for partitions, and is the same whichever columns the first describes. */
    if (repeats && work->operation == SN_OPERATION_COMPUTE_STATS)
        SN_TRY(is_repeat(self, statements->items[0], &repeats, err));
    if (self->destination->kind->run) {
        decide(self, part, NATIVE, NULL);
    } else if (repeats) {
        decide(self, part, REPEATED, NULL);
    } else if (self->op->dry_run) {
        json_t *list = sn_json_ensure_array(self->op->receipt, "statements");
        for (size_t i = 0; i < statements->count; i++)
            json_array_append_new(list, sn_json_text(statements->items[i]));
        decide(self, part, SENT, NULL);
    } else if (self->closed != OPEN) {
        decide(self, part, self->closed, self->closed_cause.message);
    } else {
        return admit_and_send(self, part, work, statements, err);
    }
    return SN_OK;
}

/* A chunk that is refused whole is offered again by halves. */
static sn_status offer(dealer *self, chunk part, sn_error *err)
{
    sn_strings statements = {0};
    sn_work work = work_of(self, part);
    sn_status status =
        render(self->destination->endpoints.items[0].engine, &work, &statements, err);
    if (status == SN_OK)
        status = take(self, part, &work, &statements, err);
    clear_work(&work);
    sn_strings_clear(&statements);
    if (status != SN_UNSUPPORTED)
        return status;
    if (part.count == 1) {
        refuse(self, part, err->message);
        return SN_OK;
    }
    size_t half = part.count / 2;
    SN_TRY(offer(self, (chunk){part.pieces, half}, err));
    return offer(self, (chunk){part.pieces + half, part.count - half}, err);
}

static sn_status offer_if_sized(dealer *self, chunk part, int64_t size_bytes, sn_error *err)
{
    const sn_destination *destination = self->destination;
    bool is_small = size_bytes < destination->min_chunk_bytes;
    if (self->is_named || (!is_small && size_bytes <= destination->max_chunk_bytes))
        return offer(self, part, err);
    sn_error_set(
        err, "the chunk has %s, and %s_chunk_size is %s", sn_format_size(size_bytes).text,
        is_small ? "min" : "max",
        sn_format_size(is_small ? destination->min_chunk_bytes : destination->max_chunk_bytes)
            .text);
    refuse(self, part, err->message);
    return SN_OK;
}

/* What waits for a busy destination may go to another that costs the same, but to no dearer one. */
static bool is_on_offer(dealer *self, piece *each)
{
    const sn_route *route = self->route;
    if (each->fate == DEFERRED)
        return !self->has_open_job && each->destination->cost == self->destination->cost &&
               !(route->first_is_named && each->destination == route->stops.items[0]);
    if (each->fate != OPEN)
        return false;
    const char *bar = self->destination->kind->run ? each->item->unreadable : each->item->doubt;
    if (bar)
        refuse(self, (chunk){&each, 1}, bar);
    else if (each->item->waits && !self->destination->kind->run)
        decide(self, (chunk){&each, 1}, REPEATED, NULL);
    return !bar && each->fate == OPEN;
}

/* One statement cannot spare the ordered files of some partitions and rewrite those of others. */
static sn_status offer_in_chunks(dealer *self, bool sparing, sn_error *err)
{
    const sn_destination *destination = self->destination;
    SN_VEC(piece *) pending = {0};
    int64_t size_bytes = 0;
    sn_status status = SN_OK;
    for (size_t i = 0; i < self->count; i++) {
        piece *each = &self->pieces[i];
        if (each->item->spares_ordered != sparing || !is_on_offer(self, each))
            continue;
        if (pending.count && ((int64_t)pending.count == destination->chunk_partitions ||
                              each->item->size_bytes > destination->chunk_bytes - size_bytes)) {
            SN_CHECK(offer_if_sized(self, (chunk){pending.items, pending.count}, size_bytes, err));
            pending.count = 0;
            size_bytes = 0;
        }
        SN_VEC_PUSH(&pending, each);
        size_bytes += each->item->size_bytes;
    }
    if (pending.count)
        status = offer_if_sized(self, (chunk){pending.items, pending.count}, size_bytes, err);
done:
    SN_VEC_CLEAR(&pending);
    return status;
}

static sn_status visit(dealer *self, size_t stop, sn_error *err)
{
    self->destination = self->route->stops.items[stop];
    self->is_named = stop == 0 && self->route->first_is_named;
    self->failures_in_a_row = 0;
    if (!self->has_open_job)
        self->closed = OPEN;
    SN_TRY(offer_in_chunks(self, false, err));
    return offer_in_chunks(self, true, err);
}

static void report_piece(const dealer *self, const piece *each)
{
    sn_receipt *receipt = self->op->receipt;
    const char *scope = sn_json_string(each->item->partition, "name", NULL);
    int64_t file_count = (int64_t)json_array_size(each->item->paths);
    if (each->fate == OPEN) {
        sn_receipt_add_shortfall(receipt, SN_SKIPPED, scope, file_count,
                                 each->refusals.size ? sn_text_str(&each->refusals)
                                                     : "the rules give this work to no engine");
    } else if (each->fate == DEFERRED || each->fate == FAILED) {
        sn_receipt_add_shortfall(receipt, each->fate == FAILED ? SN_FAILED : SN_DEFERRED, scope,
                                 file_count, each->cause);
    } else if (each->refusals.size) {
        json_t *list = sn_json_ensure_array(receipt, "rerouted");
        sn_json_add_int(receipt, "rerouted_count", 1);
        if (json_array_size(list) == MAX_LISTED_REROUTES)
            return;
        json_t *entry = json_object();
        sn_json_set_text(entry, "scope", scope && *scope ? scope : NULL);
        sn_json_set_text(entry, "engine", each->destination->name);
        sn_json_set_text(entry, "reason", sn_text_str(&each->refusals));
        json_array_append_new(list, entry);
    }
}

static size_t count_fate(const dealer *self, fate wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++)
        count += self->pieces[i].fate == wanted;
    return count;
}

/* The rewrite stands even if we may not write to the table ourselves. */
static sn_status tidy(const dealer *self, const sn_step *step, sn_error *err)
{
    SN_VEC(const sn_work_item *) sent = {0};
    for (size_t i = 0; i < self->count; i++)
        if (self->pieces[i].fate == SENT)
            SN_VEC_PUSH(&sent, self->pieces[i].item);
    sn_status status = sn_effects_tidy(self->op, step, sent.items, sent.count, err);
    SN_VEC_CLEAR(&sent);
    if (status == SN_OK || status == SN_CANCELLED || status == SN_COMMIT_UNKNOWN)
        return status;
    sn_error_set(err, "could not drop the delete files that apply to nothing: %s", err->message);
    sn_receipt_add_shortfall(self->op->receipt, SN_SKIPPED, NULL, 0, err->message);
    return SN_OK;
}

static sn_status conclude(const dealer *self, const sn_step *step, sn_dealing *out, sn_error *err)
{
    const sn_op *op = self->op;
    size_t native_count = count_fate(self, NATIVE), sent_count = count_fate(self, SENT);
    out->has_native_work = native_count > 0;
    out->native_partitions = native_count && native_count < self->count ? json_array() : NULL;
    for (size_t i = 0; i < self->count; i++) {
        report_piece(self, &self->pieces[i]);
        if (self->pieces[i].fate == NATIVE)
            json_array_append(out->native_partitions, self->pieces[i].item->partition);
    }
    if (self->count && count_fate(self, REPEATED) == self->count)
        sn_receipt_set_reason(op->receipt, "the engine has done this already, and too little has "
                                           "been written since");

    if (sent_count && !op->dry_run && !sn_receipt_has_work(op->receipt))
        sn_receipt_set_reason(op->receipt, "the engine ran the statement, and changed nothing");

    bool has_work = sent_count || (!self->count && sn_receipt_has_work(self->rehearsal->findings));
    if (op->dry_run && (has_work || native_count))
        sn_receipt_mark_work(op->receipt);
    if (op->dry_run || !sn_operation_is_by_partition(self->rehearsal->whole.operation))
        return SN_OK;
    return has_work || sn_receipt_has_work(op->receipt) ? tidy(self, step, err) : SN_OK;
}

sn_status sn_chunks_deal(const sn_op *op, const sn_step *step, const sn_route *route,
                         const sn_rehearsal *rehearsal, sn_dealing *out, sn_error *err)
{
    dealer self = {.op = op, .route = route, .rehearsal = rehearsal};
    self.count = rehearsal->work.items.count;
    self.pieces = sn_calloc(self.count, sizeof *self.pieces);
    for (size_t i = 0; i < self.count; i++)
        self.pieces[i].item = &rehearsal->work.items.items[i];

    sn_status status = SN_OK;
    for (size_t stop = 0; stop < route->stops.count && status == SN_OK && !self.is_stale; stop++)
        status = visit(&self, stop, err);
    *out = (sn_dealing){.is_stale = self.is_stale};
    if (status == SN_OK && !self.is_stale)
        status = conclude(&self, step, out, err);

    for (size_t i = 0; i < self.count; i++) {
        sn_text_clear(&self.pieces[i].refusals);
        free(self.pieces[i].cause);
    }
    free(self.pieces);
    return status;
}
