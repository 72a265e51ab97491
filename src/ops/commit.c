/*
 * C1. Every attempt is built against metadata loaded after the previous attempt was rejected.
 * C2. A change is never sent again while an earlier copy may still apply.
 * C3. Only finding the change in the table proves anything. A reload that lacks it does not, as the
 *     request may still be in flight.
 * C4. A rejection is checked too: a proxy may have sent the request twice, and passed on the answer
 *     to the second.
 * C5. Nothing that fails after a commit changes its outcome.
 */
#include "ops/commit.h"

#include "ops/discard.h"

/*
 * A busy writer leaves only short gaps. An attempt after a wait has many commits to catch up on,
 * and one straight after another has the fewest, so they come in bursts.
 */
#define ATTEMPTS_PER_WAIT 3
#define FIRST_BACKOFF_MS 10
#define LONGEST_BACKOFF_MS 500

/*
 * Java and PyIceberg give up after five attempts in a second and a half, so our own commits must
 * not follow each other closely for that long. A gap must hold a writer's wait and two of its
 * attempts, which are slow where ours are.
 */
#define LONGEST_STREAK_MS 500
#define SHORTEST_GAP_MS 1000
#define ATTEMPTS_PER_GAP 5

#define UNKNOWN_CHECKS 5
#define FIRST_UNKNOWN_WAIT_MS 100
#define LONGEST_UNKNOWN_WAIT_MS 2000

sn_status sn_session_open(sn_session *session, const sn_op *op, int64_t commit_timeout_ms,
                          sn_error *err)
{
    *session = (sn_session){
        .op = op,
        .commit_timeout_ms = commit_timeout_ms ? commit_timeout_ms : SN_DEFAULT_COMMIT_TIMEOUT_MS,
    };
    SN_TRY(sn_catalog_load_table(op->catalog, op->table_id, &session->start, err));
    session->table = session->start;
    return SN_OK;
}

static void adopt(sn_session *session, sn_table *table)
{
    if (session->table != session->start)
        sn_table_free(session->table);
    session->table = table;
}

sn_status sn_session_refresh(sn_session *session, sn_error *err)
{
    sn_table *fresh;
    SN_TRY(sn_catalog_load_if_changed(session->op->catalog, session->op->table_id,
                                      session->table->metadata_location, &fresh, err));
    if (!fresh)
        return SN_OK;
    sn_status status = sn_check_same_table(session->start->metadata, fresh->metadata, err);
    if (status == SN_OK)
        adopt(session, fresh);
    else
        sn_table_free(fresh);
    return status;
}

void sn_session_abandon(sn_session *session, const char *path)
{
    sn_strings_add(&session->abandoned, path);
}

static void discard_or_warn(const sn_session *session, sn_discard_kind kind,
                            const sn_strings *paths, const char *what)
{
    /* An interrupted run still tidies up, for which the catalog and the storage must answer. */
    const sn_op *op = session->op;
    sn_error err;
    if (op->env->tidying)
        atomic_fetch_add(op->env->tidying, 1);
    if (paths->count && sn_discard(op, session->start->metadata, kind, paths, &err) != SN_OK)
        sn_receipt_warn(op->receipt, "%s were left for remove-orphans: %s", what, err.message);
    if (op->env->tidying)
        atomic_fetch_sub(op->env->tidying, 1);
}

void sn_session_close(sn_session *session)
{
    discard_or_warn(session, SN_DISCARD_UNCOMMITTED, &session->abandoned, "uncommitted files");
    sn_strings_clear(&session->abandoned);
    adopt(session, NULL);
    sn_table_free(session->start);
    session->start = NULL;
}

static json_t *append_object(json_t *array, const char *key, const char *value)
{
    json_t *object = json_pack("{s:s}", key, value);
    json_array_append_new(array, object);
    return object;
}

json_t *sn_change_require(sn_change *change, const char *type)
{
    return append_object(change->requirements, "type", type);
}

json_t *sn_change_update(sn_change *change, const char *action)
{
    return append_object(change->updates, "action", action);
}

void sn_change_require_ref(sn_change *change, const sn_metadata *metadata, const char *name)
{
    const sn_ref *ref = sn_metadata_ref(metadata, name);
    json_t *requirement = sn_change_require(change, "assert-ref-snapshot-id");
    sn_json_set_text(requirement, "ref", name);
    json_object_set_new(requirement, "snapshot-id",
                        ref ? json_integer(ref->snapshot_id) : json_null());
}

void sn_change_move_branch(sn_change *change, const sn_metadata *metadata, const char *name,
                           int64_t snapshot_id)
{
    json_t *update = sn_change_update(change, "set-snapshot-ref");
    sn_json_set_text(update, "ref-name", name);
    sn_json_set_text(update, "type", "branch");
    sn_json_set_int(update, "snapshot-id", snapshot_id);
    const sn_ref *ref = sn_metadata_ref(metadata, name);
    if (ref) {
        sn_optional_to_json(update, "min-snapshots-to-keep", ref->min_snapshots_to_keep);
        sn_optional_to_json(update, "max-snapshot-age-ms", ref->max_snapshot_age_ms);
        sn_optional_to_json(update, "max-ref-age-ms", ref->max_ref_age_ms);
    }
}

/* The metadata files that a commit to the session's table could push out of the log. */
static void list_trimmable(const sn_session *session, sn_strings *out)
{
    const sn_metadata *metadata = session->table->metadata;
    const sn_catalog *catalog = session->op->catalog;
    bool wanted, allowed;
    sn_error ignored;
    /* A REST server writes the metadata files, and trims them itself. */
    if (catalog->traits.no_file_deletion || strcmp(catalog->type, "rest") == 0 ||
        sn_property_bool(metadata->properties, "write.metadata.delete-after-commit.enabled", false,
                         &wanted, &ignored) != SN_OK ||
        sn_property_bool(metadata->properties, "gc.enabled", true, &allowed, &ignored) != SN_OK ||
        !wanted || !allowed)
        return;
    for (size_t i = 0; i < metadata->previous_file_count; i++)
        sn_strings_add(out, metadata->previous_files[i]);
}

static bool has_landed(sn_session *session, const sn_change_source *source)
{
    sn_error ignored;
    return sn_session_refresh(session, &ignored) == SN_OK &&
           source->landed(source->context, session->table);
}

static sn_status settle_unknown(sn_session *session, const sn_change_source *source, sn_error *err)
{
    for (int check = 0; check < UNKNOWN_CHECKS; check++) {
        sn_error ignored;
        int64_t wait_ms = sn_backoff_ms(check, FIRST_UNKNOWN_WAIT_MS, LONGEST_UNKNOWN_WAIT_MS);
        if (check > 0 && sn_env_sleep(session->op->env, wait_ms, &ignored) != SN_OK)
            break;
        if (has_landed(session, source))
            return SN_OK;
    }
    return sn_fail(err, SN_COMMIT_UNKNOWN,
                   "the commit may or may not have been applied, so its files were kept; the table "
                   "is valid either way, and it is safe to run again: %s",
                   err->message);
}

static sn_status send(sn_session *session, const sn_change_source *source, const sn_change *change,
                      sn_error *err)
{
    json_t *request =
        json_pack("{s:O, s:O}", "requirements", change->requirements, "updates", change->updates);
    sn_table *next = NULL;
    sn_json_add_int(session->op->receipt, "commit_attempts", 1);
    sn_status status = sn_catalog_commit(session->op->catalog, session->table, request, &next, err);
    json_decref(request);
    if (next)
        adopt(session, next);
    if (status == SN_COMMIT_UNKNOWN)
        return settle_unknown(session, source, err);
    /* SN_INVALID would blame the user's options. */
    return status == SN_INVALID ? SN_UNSUPPORTED : status;
}

/* `*sent` tells the catalog's SN_CONFLICT from the source's. */
static sn_status attempt(sn_session *session, const sn_change_source *source, sn_strings *trimmable,
                         bool *sent, sn_error *err)
{
    sn_change change = {json_array(), json_array()};
    const char *uuid = session->table->metadata->uuid;
    if (uuid)
        sn_json_set_text(sn_change_require(&change, "assert-table-uuid"), "uuid", uuid);
    sn_status status = source->build(source->context, session->table, &change, err);
    *sent = status == SN_OK && json_array_size(change.updates) > 0;
    if (*sent) {
        sn_strings_clear(trimmable);
        list_trimmable(session, trimmable);
        status = send(session, source, &change, err);
    }
    json_decref(change.requirements);
    json_decref(change.updates);
    return status;
}

static bool has_moved_on(sn_session *session)
{
    sn_error ignored;
    char *location = sn_strdup(session->table->metadata_location);
    bool moved = sn_session_refresh(session, &ignored) == SN_OK &&
                 !sn_str_equal(location, session->table->metadata_location);
    free(location);
    return moved;
}

static sn_status let_others_commit(const sn_session *session, sn_error *err)
{
    if (session->is_only_writer ||
        session->last_commit_ms - session->streak_start_ms < LONGEST_STREAK_MS)
        return SN_OK;
    return sn_env_sleep(session->op->env, session->gap_end_ms - sn_monotonic_ms(), err);
}

static void note_commit(sn_session *session, int64_t attempt_start_ms)
{
    int64_t now_ms = sn_monotonic_ms();
    if (now_ms >= session->gap_end_ms)
        session->streak_start_ms = now_ms;
    session->last_commit_ms = now_ms;
    session->gap_end_ms = now_ms + SHORTEST_GAP_MS + ATTEMPTS_PER_GAP * (now_ms - attempt_start_ms);
}

static sn_status retry(sn_session *session, const sn_change_source *source, sn_strings *trimmable,
                       bool *sent, sn_error *err)
{
    const sn_env *env = session->op->env;
    SN_TRY(let_others_commit(session, err));
    int64_t started_ms = sn_monotonic_ms();
    SN_TRY(sn_session_refresh(session, err));
    for (int attempts = 1;; attempts++) {
        SN_TRY(sn_env_poll(env, err));
        int64_t attempt_start_ms = sn_monotonic_ms();
        sn_status status = attempt(session, source, trimmable, sent, err);
        if (status == SN_OK && *sent)
            note_commit(session, attempt_start_ms);
        bool in_time = sn_monotonic_ms() - started_ms < session->commit_timeout_ms;
        if (status == SN_NOT_FOUND && !*sent && in_time && has_moved_on(session))
            continue; /* Someone expired the snapshot that was being read. */
        if (status != SN_CONFLICT || !*sent)
            return status;

        sn_error rejection = *err;
        sn_log(env, SN_LOG_DEBUG, "commit attempt %d was rejected: %s", attempts, err->message);
        if (attempts % ATTEMPTS_PER_WAIT == 0) {
            int waits = attempts / ATTEMPTS_PER_WAIT - 1;
            SN_TRY(
                sn_env_sleep(env, sn_backoff_ms(waits, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS), err));
        }
        SN_TRY(sn_session_refresh(session, err));
        if (source->landed(source->context, session->table))
            return SN_OK; /* C4 */
        if (!in_time)
            return sn_fail(err, SN_CONFLICT,
                           "other writers won all %d commit attempts in %s; run again, or raise "
                           "--commit-timeout (%s)",
                           attempts, sn_format_duration(session->commit_timeout_ms).text,
                           rejection.message);
    }
}

sn_status sn_commit(sn_session *session, const sn_change_source *source, bool *committed,
                    sn_error *err)
{
    SN_ASSERT(!session->op->dry_run);
    sn_strings trimmable = {0};
    bool sent = false;
    sn_status status = retry(session, source, &trimmable, &sent, err);
    *committed = status == SN_OK && sent;
    if (*committed)
        discard_or_warn(session, SN_DISCARD_OLD_METADATA, &trimmable, "old metadata files");
    sn_strings_clear(&trimmable);
    return status;
}
