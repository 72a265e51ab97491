/*
 * R1. A job is on disk before it is sent, and its handle before it is polled.
 * R2. A stored job is only ever polled or cancelled, never sent again.
 * R3. It stays open until the engine or the table shows how it ended, or until it is past its
 *     time-out. Meanwhile nothing else is sent for that table.
 */
#include "control/remote.h"

#include "base/random.h"
#include "base/units.h"
#include "control/effects.h"
#include "iceberg/transform.h"
#include "state/jobs.h"

#define FIRST_PAUSE_MS 20
#define RETRY_PAUSE_MS 500
#define STOP_TIMEOUT_MS (10 * SN_SECOND_MS)
#define MAX_LISTED_JOBS 100
#define MAX_SHOWN_STATEMENT_CHARACTERS 2000

typedef struct watch {
    const sn_op *op;
    const sn_destination *destination;
    sn_engine *engine;
    json_t *record;
    sn_remote_job job;
    bool is_resumed;
} watch;

static const char *member(const watch *self, const char *key)
{
    return sn_json_string(self->record, key, "");
}

static bool is_overdue(const watch *self)
{
    return sn_clock_now_ms(self->op->env->clock) > sn_json_int(self->record, "deadline_ms", 0);
}

static sn_status poll_once(watch *self, sn_error *err)
{
    json_t *before = json_deep_copy(self->job.handle);
    sn_status status = self->engine->kind->poll(self->engine, &self->job, err);
    sn_error store_err;
    /* An older handle still finds the job, so a store that fails is no reason to leave it. */
    if (!json_equal(before, self->job.handle) &&
        sn_jobs_save_handle(self->op->state, self->record, &store_err) != SN_OK)
        sn_log(self->op->env, SN_LOG_WARNING, "%s", store_err.message);
    json_decref(before);
    if (status != SN_OK)
        self->job.state = SN_REMOTE_RUNNING;
    return status;
}

/* Cancels the job, and waits a little to learn whether it stopped or got through. */
static void stop(watch *self)
{
    const sn_env *env = self->op->env;
    int64_t deadline_ms = sn_monotonic_ms() + STOP_TIMEOUT_MS;
    sn_error ignored;
    sn_status status = self->engine->kind->cancel(self->engine, &self->job, &ignored);
    if (status != SN_OK)
        sn_log(env, SN_LOG_WARNING, "cancelling the job: %s", ignored.message);
    while (poll_once(self, &ignored) == SN_OK && self->job.state == SN_REMOTE_RUNNING &&
           sn_monotonic_ms() < deadline_ms && sn_env_sleep(env, RETRY_PAUSE_MS, &ignored) == SN_OK)
        continue;
}

/* SN_OK once the job has ended. Otherwise says why we gave up on it. */
static sn_status wait_for_end(watch *self, int64_t patience_ms, sn_error *err)
{
    const sn_env *env = self->op->env;
    int64_t heard_ms = sn_monotonic_ms();
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms += pause_ms / 2) {
        pause_ms = SN_MIN(pause_ms, self->engine->kind->poll_interval_ms);
        sn_status status = poll_once(self, err);
        if (status == SN_OK && self->job.state != SN_REMOTE_RUNNING)
            return SN_OK;
        if (status == SN_OK)
            heard_ms = sn_monotonic_ms();
        else if (status == SN_CANCELLED)
            return status;
        else if (sn_monotonic_ms() - heard_ms >= patience_ms)
            return sn_context(err, SN_IO, "lost contact");
        if (is_overdue(self))
            return sn_fail(err, SN_OVER_BUDGET, "it ran for longer than the engine's timeout");
        SN_TRY(sn_env_sleep(env, status == SN_OK ? pause_ms : RETRY_PAUSE_MS, err));
    }
}

static json_t *list_job(const watch *self, const char *status, const sn_effects *effects)
{
    sn_receipt *receipt = self->op->receipt;
    json_t *entry = json_object(), *list = sn_json_ensure_array(receipt, "jobs");
    sn_slice shown =
        sn_truncate_string(sn_slice_str(self->job.statement), MAX_SHOWN_STATEMENT_CHARACTERS);
    sn_json_set_text(entry, "engine", member(self, "engine"));
    sn_json_set_text(entry, "address", member(self, "address"));
    sn_json_set_text(entry, "id", sn_json_string(self->job.handle, "id", NULL));
    sn_json_set_text(entry, "status", status);
    json_object_set_new(entry, "statement", json_stringn((const char *)shown.data, shown.size));
    json_object_set(entry, "snapshot_ids", json_object_get(effects->figures, "snapshot_ids"));
    json_object_set(entry, "result", self->job.result);
    if (self->is_resumed)
        sn_json_set_text(entry, "resumed_from_run", member(self, "run"));
    sn_json_add_int(receipt, "job_count", 1);
    if (json_array_size(list) < MAX_LISTED_JOBS)
        json_array_append(list, entry);
    return entry;
}

/* Neither expiry nor orphan removal leaves a record of its files, so these are the dry run's. */
static void add_estimates(const watch *self, json_t *figures)
{
    bool sweeps = sn_operation_named(member(self, "operation")) == SN_OPERATION_REMOVE_ORPHANS;
    if (!json_object_get(self->record, "due_files") || (!sweeps && !sn_receipt_has_work(figures)))
        return;
    sn_json_set_int(figures, "estimated_deleted_files", sn_json_int(self->record, "due_files", 0));
    sn_json_set_int(figures, "estimated_deleted_bytes", sn_json_int(self->record, "due_bytes", 0));
    sn_receipt_mark_work(figures);
}

static void account(const watch *self, const json_t *figures)
{
    sn_receipt *receipt = self->op->receipt;
    if (strcmp(member(self, "operation"), sn_json_string(receipt, "operation", "")) != 0 ||
        (self->is_resumed && !sn_receipt_has_work(figures)))
        return;
    if (!json_object_get(receipt, "before"))
        json_object_set(receipt, "before", json_object_get(self->record, "before"));
    sn_effects_add(receipt, figures);
}

/* Sets `err` to what `verdict` means. It holds why we stopped watching, if we did. */
static sn_status explain(const watch *self, sn_remote_state verdict, sn_status gave_up,
                         const sn_effects *effects, sn_error *err)
{
    if (verdict == SN_REMOTE_RUNNING)
        return sn_fail(err, gave_up == SN_CANCELLED ? gave_up : SN_COMMIT_UNKNOWN,
                       "%s; the job may still be running, and the next run will look for it",
                       err->message);
    if (effects->changed_rows)
        return sn_fail(err, SN_CORRUPT,
                       "its rewrite changed the number of rows; check the table, and see `sinter "
                       "undo`");
    if (verdict == SN_REMOTE_SUCCEEDED)
        return SN_OK;
    if (gave_up != SN_OK)
        return gave_up == SN_CANCELLED ? gave_up : SN_IO;
    if (verdict == SN_REMOTE_FAILED)
        return sn_fail(err, self->job.was_turned_away ? SN_CONFLICT : SN_IO, "%s",
                       self->job.failure.message);
    return sn_fail(err, SN_IO, "it no longer knows the job, and the table shows nothing of it");
}

static sn_status settle(watch *self, sn_status gave_up, sn_error *err)
{
    static const char *const names[] = {[SN_REMOTE_RUNNING] = "unknown",
                                        [SN_REMOTE_SUCCEEDED] = "succeeded",
                                        [SN_REMOTE_FAILED] = "failed",
                                        [SN_REMOTE_LOST] = "lost"};
    sn_effects effects;
    sn_error cause;
    sn_remote_state verdict = self->job.state;
    bool is_marked = json_is_true(json_object_get(self->record, "is_marked"));
    /* An unmarked commit beside a job that failed by itself is a rival's, and likely the cause. */
    bool may_have_committed = is_marked || verdict != SN_REMOTE_FAILED || gave_up != SN_OK;
    if (sn_effects_measure(self->op, self->record, may_have_committed, &effects, &cause) != SN_OK) {
        verdict = SN_REMOTE_RUNNING;
        sn_error_set(err, "cannot see what the job did: %s", cause.message);
    }
    /* A job that cannot be asked is known to be over only by a commit that bears its mark. */
    bool is_told_by_table =
        sn_receipt_has_work(effects.figures) &&
        (verdict == SN_REMOTE_LOST || (verdict == SN_REMOTE_RUNNING && is_marked));
    if (is_told_by_table)
        verdict = SN_REMOTE_SUCCEEDED;
    else if (verdict == SN_REMOTE_RUNNING && is_overdue(self)) /* R3 */
        verdict = SN_REMOTE_LOST;

    if (verdict == SN_REMOTE_SUCCEEDED)
        add_estimates(self, effects.figures);
    account(self, effects.figures);
    json_t *entry = list_job(self, names[verdict], &effects);
    if (is_told_by_table)
        sn_json_set_text(entry, "settled_from", "table");
    json_decref(entry);
    if (verdict != SN_REMOTE_RUNNING &&
        sn_jobs_close(self->op->state, self->record, verdict == SN_REMOTE_SUCCEEDED,
                      effects.head_id, &cause) != SN_OK)
        sn_receipt_warn(self->op->receipt, "%s", cause.message);
    json_decref(effects.figures);
    return explain(self, verdict, gave_up, &effects, err);
}

static sn_status see_through(watch *self, sn_error *err)
{
    const sn_env *env = self->op->env;
    sn_status gave_up = wait_for_end(self, self->destination->reconnect_timeout_ms, err);
    if (env->tidying)
        atomic_fetch_add(env->tidying, 1);
    if (gave_up == SN_CANCELLED || gave_up == SN_OVER_BUDGET)
        stop(self);
    sn_status status = settle(self, gave_up, err);
    if (env->tidying)
        atomic_fetch_sub(env->tidying, 1);
    json_decref(self->job.result);
    return status;
}

static watch watch_of(const sn_op *op, const sn_destination *destination, sn_endpoint *endpoint,
                      json_t *record)
{
    return (watch){
        .op = op,
        .destination = destination,
        .engine = endpoint && !endpoint->missing_secret ? endpoint->engine : NULL,
        .record = record,
        .job = {.token = sn_json_string(record, "token", ""),
                .statement = sn_json_string(record, "statement", ""),
                .handle = sn_json_ensure_object(record, "handle")},
    };
}

static sn_status store_and_send(watch *self, const sn_work *work, sn_error *err)
{
    sn_state *state = self->op->state;
    char *source = sn_catalog_source(self->op->catalog);
    sn_status status = sn_jobs_add(state, source, self->record, err); /* R1 */
    free(source);
    SN_TRY(status);

    sn_log(self->op->env, SN_LOG_DEBUG, "%s: %s", self->destination->name, self->job.statement);
    self->job.work = work;
    status = self->engine->kind->submit(self->engine, &self->job, err);
    self->job.work = NULL;
    if (status == SN_OK || status == SN_COMMIT_UNKNOWN) {
        SN_TRY(sn_jobs_save_handle(state, self->record, err));
        return sn_db_flush(state->db, err);
    }
    sn_error ignored; /* If it stays open, the next run finds it lost. */
    SN_IGNORE(sn_jobs_close(state, self->record, false, SN_NO_SNAPSHOT, &ignored));
    return status;
}

sn_status sn_remote_run(const sn_op *op, const sn_destination *destination, sn_endpoint *endpoint,
                        const sn_rehearsal *rehearsal, const sn_work *work, const char *statement,
                        bool is_last, sn_error *err)
{
    int64_t now_ms = sn_clock_now_ms(op->env->clock);
    json_t *record = json_object();
    sn_json_set_text(record, "token", sn_uuid_random().text);
    sn_json_set_text(record, "run", sn_json_string(op->receipt, "run", ""));
    sn_json_set_text(record, "table", op->table_id->text);
    sn_json_set_text(record, "operation", sn_operation_name(work->operation));
    sn_json_set_text(record, "engine", destination->name);
    sn_json_set_text(record, "address", endpoint->address);
    sn_json_set_text(record, "statement", statement);
    json_object_set_new(record, "is_marked", json_boolean(destination->kind->marks_commits));
    sn_json_set_int(record, "started_ms", now_ms);
    sn_json_set_int(record, "deadline_ms", now_ms + destination->timeout_ms);

    watch self = watch_of(op, destination, endpoint, record);
    sn_status status;
    SN_CHECK(sn_effects_note_start(op, rehearsal, work, is_last, record, err));
    SN_CHECK(store_and_send(&self, work, err));
    status = see_through(&self, err);
done:
    json_decref(record);
    return sn_context(err, status, "%s", destination->name);
}

sn_status sn_remote_resume(const sn_op *op, const sn_destination *destination,
                           sn_endpoint *endpoint, json_t *job, sn_error *err)
{
    watch self = watch_of(op, destination, endpoint, job); /* R2 */
    self.is_resumed = true;
    sn_log(op->env, SN_LOG_INFO, "looking for the job that run %s sent to %s", member(&self, "run"),
           member(&self, "engine"));
    /* An engine that is down is not waited for; one that answers has the usual patience. */
    bool answers = self.engine && poll_once(&self, err) == SN_OK;
    sn_status status;
    if (answers && self.job.state == SN_REMOTE_RUNNING) {
        status = see_through(&self, err);
    } else {
        if (!self.engine)
            sn_error_set(err, "this run does not know that engine");
        status = settle(&self, answers ? SN_OK : SN_IO, err);
        json_decref(self.job.result);
    }
    return sn_context(err, status, "the job that run %s sent to %s", member(&self, "run"),
                      member(&self, "engine"));
}
