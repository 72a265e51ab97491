#include "ops/pin.h"

#include "iceberg/retention.h"
#include "ops/commit.h"
#include "state/pins.h"
#include "state/table_key.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_NAME_BYTES 100

typedef struct tag_change {
    char *name;
    int64_t snapshot_id; /* SN_NO_SNAPSHOT removes the tag. */
} tag_change;

static bool landed(void *context, const sn_table *table)
{
    const tag_change *tag = context;
    const sn_ref *ref = sn_metadata_ref(table->metadata, tag->name);
    return (ref ? ref->snapshot_id : SN_NO_SNAPSHOT) == tag->snapshot_id;
}

static sn_status need_snapshot(const sn_metadata *metadata, int64_t id, sn_error *err)
{
    if (!sn_metadata_snapshot(metadata, id))
        return sn_fail(err, SN_NOT_FOUND, "it has no snapshot %" PRId64 "; that may have expired",
                       id);
    return SN_OK;
}

static sn_status build(void *context, const sn_table *table, sn_change *change, sn_error *err)
{
    const tag_change *tag = context;
    const sn_ref *ref = sn_metadata_ref(table->metadata, tag->name);
    bool removing = tag->snapshot_id == SN_NO_SNAPSHOT;
    if (ref && !ref->is_tag)
        return sn_fail(err, SN_INVALID, "%s is a branch; choose another --name", tag->name);
    if (landed(context, table))
        return SN_OK;
    if (!removing)
        SN_TRY(need_snapshot(table->metadata, tag->snapshot_id, err));

    sn_change_require_ref(change, table->metadata, tag->name);
    json_t *update =
        sn_change_update(change, removing ? "remove-snapshot-ref" : "set-snapshot-ref");
    sn_json_set_text(update, "ref-name", tag->name);
    if (!removing) {
        sn_json_set_text(update, "type", "tag");
        sn_json_set_int(update, "snapshot-id", tag->snapshot_id);
        /* Otherwise the table's max-ref-age-ms would let other engines drop it. */
        sn_json_set_int(update, "max-ref-age-ms", INT64_MAX);
    }
    return SN_OK;
}

static sn_status set_tag(sn_session *session, const char *pin_name, int64_t snapshot_id,
                         sn_error *err)
{
    bool committed;
    tag_change tag = {sn_strf(SN_PIN_TAG_PREFIX "%s", pin_name), snapshot_id};
    sn_status status =
        sn_commit(session, &(sn_change_source){build, landed, &tag}, &committed, err);
    free(tag.name);
    return status;
}

static json_t *find_pin(const json_t *pins, const char *name)
{
    for (size_t i = 0; i < json_array_size(pins); i++)
        if (sn_str_equal(sn_json_string(json_array_get(pins, i), "name", NULL), name))
            return json_array_get(pins, i);
    return NULL;
}

static void append_pin(json_t *pins, const char *name, int64_t snapshot_id)
{
    json_array_append_new(pins, json_pack("{so sI}", "name", sn_json_text(name), "snapshot_id",
                                          (json_int_t)snapshot_id));
}

/* A tag counts even without a record, as when it was pinned with another state store. */
static sn_status list_pins(const sn_session *session, sn_error *err)
{
    const sn_metadata *metadata = session->table->metadata;
    json_t *pins = sn_json_ensure_array(session->op->receipt, "pins");
    json_array_clear(pins);
    SN_TRY(sn_pins_list(session->op->state, sn_table_key(metadata), pins, err));
    for (size_t i = 0; i < metadata->ref_count; i++) {
        const sn_ref *ref = &metadata->refs[i];
        const char *name = sn_pin_name(ref);
        if (!name)
            continue;
        if (!find_pin(pins, name))
            append_pin(pins, name, ref->snapshot_id);
        sn_json_set_text(find_pin(pins, name), "tag", ref->name);
    }
    return SN_OK;
}

static sn_status add_pin(sn_session *session, const sn_pin_options *options, const char *name,
                         int64_t snapshot_id, sn_error *err)
{
    const sn_op *op = session->op;
    const char *no_tags = op->catalog->traits.no_helper_refs;
    json_t *pins = json_object_get(op->receipt, "pins");
    const json_t *existing = find_pin(pins, name);
    if (snapshot_id == SN_NO_SNAPSHOT)
        return sn_fail(err, SN_NOT_FOUND, "it has no snapshot to pin");
    SN_TRY(need_snapshot(session->table->metadata, snapshot_id, err));
    if (existing && sn_json_int(existing, "snapshot_id", 0) != snapshot_id)
        return sn_fail(err, SN_INVALID, "the pin '%s' holds another snapshot; --remove it first",
                       name);
    if (existing && (no_tags || json_object_get(existing, "tag")) && !options->reason) {
        sn_receipt_set_reason(op->receipt, "the snapshot is pinned already");
        return SN_OK;
    }
    if (no_tags)
        sn_receipt_warn(op->receipt, "no tag was made, so only Sinter honours the pin: %s",
                        no_tags);
    if (op->dry_run && !existing)
        append_pin(pins, name, snapshot_id);
    if (!op->dry_run && !no_tags)
        SN_TRY(set_tag(session, name, snapshot_id, err));
    if (!op->dry_run)
        SN_TRY(sn_pins_put(op->state, sn_table_key(session->table->metadata), name, snapshot_id,
                           options->reason, sn_clock_now_ms(op->env->clock), err));
    sn_receipt_mark_work(op->receipt);
    return SN_OK;
}

static sn_status remove_pin(sn_session *session, const char *name, sn_error *err)
{
    const sn_op *op = session->op;
    if (!find_pin(json_object_get(op->receipt, "pins"), name))
        return sn_fail(err, SN_NOT_FOUND, "it has no pin '%s'; --list shows its pins", name);
    if (!op->dry_run) {
        SN_TRY(set_tag(session, name, SN_NO_SNAPSHOT, err));
        SN_TRY(sn_pins_remove(op->state, sn_table_key(session->table->metadata), name, err));
    }
    sn_receipt_mark_work(op->receipt);
    return SN_OK;
}

static sn_status change_pins(sn_session *session, const sn_pin_options *options, sn_error *err)
{
    const sn_snapshot *current = session->table->metadata->current_snapshot;
    int64_t snapshot_id = options->snapshot_id.present ? options->snapshot_id.value
                          : current                    ? current->id
                                                       : SN_NO_SNAPSHOT;
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, snapshot_id);
    const char *name = options->name ? options->name : digits;
    if (strlen(name) > MAX_NAME_BYTES ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")])
        return sn_fail(err, SN_INVALID,
                       "a pin's name has up to %d letters, digits, dots, dashes and underscores",
                       MAX_NAME_BYTES);
    SN_TRY(options->action == SN_PIN_ADD ? add_pin(session, options, name, snapshot_id, err)
                                         : remove_pin(session, name, err));
    if (session->op->dry_run)
        return SN_OK;
    SN_TRY(sn_session_refresh(session, err));
    return list_pins(session, err);
}

sn_status sn_pin(const sn_op *op, const sn_pin_options *options, sn_error *err)
{
    sn_status status;
    sn_session session;
    SN_CHECK(sn_session_open(&session, op, 0, err));
    SN_CHECK(list_pins(&session, err));
    if (options->action != SN_PIN_LIST)
        status = change_pins(&session, options, err);
done:
    sn_session_close(&session);
    return status;
}
