#include "control/dispatch.h"

#include "control/chunks.h"
#include "control/governor.h"
#include "control/remote.h"
#include "control/reordering.h"
#include "state/jobs.h"

/* One call. */
typedef struct dispatch {
    sn_dispatcher *dispatcher;
    const sn_op *op;
    sn_step *step; /* A copy, whose options and partitions may be replaced. */
    sn_operation operation;
    sn_route route;
    sn_lock *table_lock;
} dispatch;

static bool reads_data(sn_operation operation)
{
    return sn_operation_is_by_partition(operation) || operation == SN_OPERATION_COMPUTE_STATS;
}

/* The named destination, and then those whose rules take the step, cheapest first. */
static sn_status choose_route(dispatch *self, const char *engine, sn_error *err)
{
    const sn_destinations *all = &self->dispatcher->configured;
    sn_destinations *stops = &self->route.stops;
    sn_destination *named;
    SN_TRY(sn_destinations_find(self->dispatcher, engine, &named, err));
    /* These change only metadata, and no other engine has a statement for them. */
    if (self->operation == SN_OPERATION_SET_PROPERTIES || self->operation >= SN_OPERATION_COUNT ||
        self->operation == SN_OPERATION_EXPIRE_DATA)
        named = all->items[0];
    self->route.first_is_named = named != NULL;
    if (named)
        SN_VEC_PUSH(stops, named);
    if (named && (named->kind->run || !named->falls_back))
        return SN_OK;

    size_t first = stops->count;
    for (size_t i = 0; i < all->count; i++) {
        sn_destination *next = all->items[i];
        if (next == named || !sn_destination_takes(next, self->operation, self->op->table_id))
            continue;
        SN_VEC_PUSH(stops, next);
        size_t at = stops->count - 1;
        for (; at > first && stops->items[at - 1]->cost > next->cost; at--)
            stops->items[at] = stops->items[at - 1];
        stops->items[at] = next;
    }
    return SN_OK;
}

/* Whether it is plain, without reading the table, that the native engine gets all of the step. */
static bool goes_native(const dispatch *self)
{
    const sn_destinations *stops = &self->route.stops;
    if (stops->count == 0 || !stops->items[0]->kind->run)
        return false;
    if (self->route.first_is_named)
        return true;
    const sn_destination *native = stops->items[0];
    if (native->min_chunk_bytes > 0 || native->max_chunk_bytes < INT64_MAX)
        return false;
    /* A planner that sized the step has also looked at its files' formats. */
    return stops->count == 1 || !reads_data(self->operation) ||
           (json_object_get(self->step, "input_bytes") &&
            json_array_size(json_object_get(self->step, "needs")) == 0);
}

static sn_status defer(const dispatch *self, const char *reason)
{
    sn_receipt_add_shortfall(self->op->receipt, SN_DEFERRED, NULL, 0, reason);
    return SN_OK;
}

static sn_status run_native(dispatch *self, sn_error *err)
{
    sn_destination *native = self->dispatcher->configured.items[0];
    sn_admission admission = {0};
    bool is_limited = self->route.governed || json_object_get(native->shown, "max_jobs") ||
                      json_object_get(native->shown, "max_cpu_percent") ||
                      json_object_get(native->shown, "min_free_memory");
    if (is_limited && !self->op->dry_run && reads_data(self->operation)) {
        sn_status status = sn_governor_admit(self->op, native, native->wait_ms, &admission, err);
        if (status != SN_OK)
            return status == SN_CONFLICT ? defer(self, err->message) : status;
    }
    sn_status status = native->kind->run(self->op, self->step, err);
    sn_lock_release(admission.slot);
    return status;
}

static sn_endpoint *find_endpoint(const sn_dispatcher *dispatcher, const char *address,
                                  sn_destination **owner)
{
    const sn_destinations *lists[] = {&dispatcher->direct, &dispatcher->configured};
    for (size_t list = 0; list < SN_COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            *owner = lists[list]->items[i];
            for (size_t j = 0; j < (*owner)->endpoints.count; j++)
                if (strcmp((*owner)->endpoints.items[j].address, address) == 0)
                    return &(*owner)->endpoints.items[j];
        }
    }
    *owner = NULL;
    return NULL;
}

/* SN_CONFLICT if one may still be running. */
static sn_status resume_jobs(dispatch *self, const json_t *jobs, sn_error *err)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        sn_destination *owner;
        sn_endpoint *endpoint =
            find_endpoint(self->dispatcher, sn_json_string(job, "address", ""), &owner);
        sn_status status = sn_remote_resume(self->op, owner, endpoint, job, err);
        if (status == SN_CANCELLED)
            return status;
        if (status == SN_COMMIT_UNKNOWN)
            return SN_CONFLICT;
        if (status == SN_CORRUPT)
            sn_receipt_add_shortfall(self->op->receipt, SN_FAILED, NULL, 0, err->message);
        else if (status != SN_OK)
            sn_receipt_warn(self->op->receipt, "%s", err->message);
    }
    return SN_OK;
}

/*
 * Takes the table's job lock if anything is to be sent or settled, and settles the jobs that
 * earlier runs left open. SN_CONFLICT if a job on this table may be running.
 */
static sn_status clear_table(dispatch *self, bool will_send, sn_error *err)
{
    const sn_op *op = self->op;
    char *source = sn_catalog_source(op->catalog),
         *name = sn_strf("jobs %s %s", source, op->table_id->text);
    json_t *jobs = json_array();
    sn_status status = SN_OK;
    if (!will_send)
        SN_CHECK(sn_jobs_list_open(op->state, source, op->table_id->text, jobs, err));
    if (!will_send && json_array_size(jobs) == 0)
        goto done;
    SN_CHECK(sn_lock_try(op->state, name, &self->table_lock, err));
    if (!self->table_lock)
        SN_CHECK(sn_fail(err, SN_CONFLICT, "another run has a job on an engine for this table"));
    json_array_clear(jobs);
    SN_CHECK(sn_jobs_list_open(op->state, source, op->table_id->text, jobs, err));
    status = resume_jobs(self, jobs, err);
done:
    json_decref(jobs);
    free(name);
    free(source);
    return status;
}

/* SN_CONFLICT defers expiry. Only an engine that a person asked for by name fails it. */
static sn_status ask_for_queries(sn_destination *destination, bool is_needed, int64_t *since_ms,
                                 sn_error *err)
{
    sn_status status = destination->protects_queries
                           ? sn_governor_oldest_query(destination, since_ms, err)
                           : SN_OK;
    if (status == SN_OK || status == SN_CANCELLED)
        return status;
    if (is_needed && status != SN_CONFLICT)
        return sn_context(err, SN_IO, "%s cannot be reached", destination->name);
    return sn_context(err, SN_CONFLICT,
                      "cannot tell what the queries on %s are reading (see protect_queries)",
                      destination->name);
}

/* Makes expiry keep what running queries may read. */
static sn_status protect_queries(dispatch *self, sn_error *err)
{
    if (self->operation != SN_OPERATION_EXPIRE_SNAPSHOTS || self->op->dry_run)
        return SN_OK;
    const sn_destinations *all = &self->dispatcher->configured;
    sn_destination *named = self->route.first_is_named ? self->route.stops.items[0] : NULL;
    int64_t since_ms = 0;
    if (named)
        SN_TRY(ask_for_queries(named, !self->route.governed, &since_ms, err));
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i] != named)
            SN_TRY(ask_for_queries(all->items[i], false, &since_ms, err));
    if (since_ms) {
        json_t *options = json_copy(sn_step_options(self->step));
        sn_json_set_int(options, "read_since_ms", since_ms);
        json_object_set_new(self->step, "options", options);
    }
    return SN_OK;
}

/* A dry run shows all that the rehearsal found; a real one, what holds whoever does the work. */
static void copy_findings(const dispatch *self, json_t *findings, bool has_work)
{
    static const char *const lasting[] = {
        "before",      "branch", "ordering",     "target_file_size_bytes", "older_than_ms",
        "retain_last", "holds",  "listed_files", "listed_bytes",           "manifests",
    };
    static const char *const only_dry[] = {"plan", "files", "estimated_data_files"};
    sn_receipt *receipt = self->op->receipt;
    json_t *copy = json_object();
    for (size_t i = 0; i < SN_COUNT_OF(lasting); i++)
        json_object_set(copy, lasting[i], json_object_get(findings, lasting[i]));
    if (self->op->dry_run || (!has_work && !sn_receipt_has_work(receipt)))
        json_object_update(copy, findings);
    for (size_t i = 0; i < SN_COUNT_OF(only_dry) && !self->op->dry_run; i++)
        json_object_del(copy, only_dry[i]);
    json_object_del(copy, "changed");
    json_object_update_missing(receipt, copy);
    json_decref(copy);
}

/* What the native operation would have said, had it run. */
static void copy_remarks(sn_receipt *receipt, const json_t *findings)
{
    const json_t *skipped = json_object_get(findings, "skipped");
    const json_t *warnings = json_object_get(findings, "warnings");
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        const json_t *entry = json_array_get(skipped, i);
        sn_receipt_add_shortfall(receipt, SN_SKIPPED, sn_json_string(entry, "scope", NULL),
                                 sn_json_int(entry, "files", 0),
                                 sn_json_string(entry, "reason", ""));
    }
    for (size_t i = 0; i < json_array_size(warnings); i++)
        sn_receipt_warn(receipt, "%s", json_string_value(json_array_get(warnings, i)));
}

static sn_status rehearse_and_deal(dispatch *self, sn_dealing *out, sn_error *err)
{
    const sn_op *op = self->op;
    sn_rehearsal rehearsal = {0};
    sn_status status;
    SN_CHECK(protect_queries(self, err));
    SN_CHECK(sn_rehearse(op, self->step, &rehearsal, err));
    SN_CHECK(sn_reordering_narrow(op, &rehearsal, err));
    copy_findings(self, rehearsal.findings,
                  rehearsal.work.items.count || sn_receipt_has_work(rehearsal.findings));

    /* Later passes over the table note their own "before". */
    json_t *before = json_deep_copy(json_object_get(op->receipt, "before"));
    status = sn_chunks_deal(op, self->step, &self->route, &rehearsal, out, err);
    if (!out->has_native_work && !op->dry_run && rehearsal.work.items.count)
        copy_remarks(op->receipt, rehearsal.findings);
    sn_rehearsal_clear(&rehearsal);
    if (status == SN_OK && out->has_native_work && !op->dry_run) {
        json_object_set(self->step, "partitions", out->native_partitions);
        status = run_native(self, err);
    }
    json_decref(out->native_partitions);
    json_object_set_new(op->receipt, "before", before);
done:
    sn_rehearsal_clear(&rehearsal);
    return status;
}

static sn_status run_step(dispatch *self, sn_error *err)
{
    const sn_op *op = self->op;
    bool is_native = goes_native(self);
    sn_status status = op->dry_run ? SN_OK : clear_table(self, !is_native, err);
    /* A native commit is safe beside any job, and must not wait for an engine that is gone. */
    if (status == SN_CONFLICT && is_native)
        sn_receipt_warn(op->receipt, "%s", err->message);
    else if (status != SN_OK)
        return status == SN_CONFLICT ? defer(self, err->message) : status;

    if (is_native) {
        status = protect_queries(self, err);
        if (status == SN_OK)
            return run_native(self, err);
    } else {
        sn_dealing dealing = {0};
        self->route.may_wait = true;
        status = rehearse_and_deal(self, &dealing, err);
        self->route.may_wait = false;
        if (status == SN_OK && dealing.is_stale)
            status = rehearse_and_deal(self, &dealing, err);
    }
    return status == SN_CONFLICT ? defer(self, err->message) : status;
}

sn_status sn_dispatch(sn_dispatcher *dispatcher, const sn_op *op, const sn_step *step,
                      const char *engine, bool governed, sn_error *err)
{
    dispatch self = {.dispatcher = dispatcher,
                     .op = op,
                     .step = json_copy((sn_step *)step),
                     .operation = sn_step_operation(step),
                     .route.governed = governed};
    const sn_destinations *stops = &self.route.stops;
    sn_status status;
    SN_CHECK(choose_route(&self, engine, err));
    status = run_step(&self, err);
    if (!json_object_get(op->receipt, "engine")) /* None took work, so name the first choice. */
        sn_json_set_text(op->receipt, "engine", stops->count ? stops->items[0]->name : NULL);
    if (sn_receipt_has_work(op->receipt) && json_object_get(op->receipt, "jobs"))
        json_object_del(op->receipt, "reason");
done:
    sn_lock_release(self.table_lock);
    SN_VEC_CLEAR(&self.route.stops);
    json_decref(self.step);
    return status;
}
