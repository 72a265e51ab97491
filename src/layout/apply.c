#include "layout/apply.h"

#include "base/units.h"
#include "layout/declare.h"
#include "layout/store.h"
#include "state/table_key.h"

#include <inttypes.h>

json_t *sn_layout_first_candidate(const json_t *advice, bool (*accepts)(const json_t *candidate))
{
    const json_t *candidates = json_object_get(advice, "candidates");
    for (size_t i = 0; i < json_array_size(candidates); i++)
        if (accepts(json_array_get(candidates, i)))
            return json_array_get(candidates, i);
    return NULL;
}

static sn_status choose_stored(const sn_op *op, const sn_layout_choice *choice, json_t **advice,
                               json_t **candidate, sn_error *err)
{
    char *source = sn_catalog_source(op->catalog);
    sn_status status = sn_layout_load_advice(op->state, source, op->table_id->text, advice, err);
    free(source);
    SN_TRY(status);
    const json_t *candidates = json_object_get(*advice, "candidates");
    *candidate = json_array_get(candidates, (size_t)choice->number - 1);
    if (!*advice)
        return sn_fail(err, SN_INVALID, "there is no advice to choose from; run `layout advise`");
    const char *advised_at = sn_json_string(*advice, "advised_at", "");
    if (choice->advised_at && strcmp(choice->advised_at, advised_at) != 0)
        return sn_fail(err, SN_INVALID,
                       "the advice is now that of %s, not of %.40s; look at it, and choose again",
                       advised_at, choice->advised_at);
    if (!*candidate)
        return sn_fail(err, SN_INVALID, "there is no candidate %" PRId64 "; the advice has %zu",
                       choice->number, json_array_size(candidates));
    if (sn_candidate_is(*candidate, "changes_spec") && !choice->changes_spec)
        return sn_fail(err, SN_INVALID,
                       "candidate %" PRId64 " changes the partition spec, which `layout apply` "
                       "does only with --with-spec, and a branch cannot",
                       choice->number);
    return SN_OK;
}

sn_status sn_layout_choose(const sn_op *op, const sn_layout_choice *choice, bool needs_rewrite,
                           json_t **advice, json_t **candidate, sn_error *err)
{
    *advice = *candidate = NULL;
    if (choice->number)
        return choose_stored(op, choice, advice, candidate, err);
    SN_TRY(sn_layout_advise(op, &choice->advise, advice, err));
    const json_t *candidates = json_object_get(*advice, "candidates");
    for (size_t i = 0; i < json_array_size(candidates) && !*candidate; i++) {
        json_t *next = json_array_get(candidates, i);
        if ((choice->changes_spec || !sn_candidate_is(next, "changes_spec")) &&
            !(needs_rewrite && sn_candidate_is(next, "current")))
            *candidate = next;
    }
    if (!*candidate)
        return sn_fail(err, SN_INVALID, "there is no candidate, as %s; name one with --sort-by",
                       sn_json_string(*advice, "reason", ""));
    return SN_OK;
}

bool sn_candidate_is_current(const json_t *candidate)
{
    return sn_candidate_is(candidate, "current");
}

static bool is_requested(const json_t *candidate)
{
    return sn_candidate_is(candidate, "requested");
}

static json_t *figures_of(const json_t *candidate)
{
    const json_t *bytes = json_object_get(candidate, "bytes_read");
    if (!bytes)
        return json_null();
    return json_pack("{sO sO sO}", "bytes_read", bytes, "files_read",
                     json_object_get(candidate, "files_read"), "pruned_percent",
                     json_object_get(candidate, "pruned_percent"));
}

json_t *sn_layout_propose(const json_t *design, const json_t *advice, const json_t *candidate,
                          const char *by, const char *reason)
{
    return json_pack("{sO ss so so so}", "layout", design, "by", by, "reason", sn_json_text(reason),
                     "previous",
                     figures_of(sn_layout_first_candidate(advice, sn_candidate_is_current)),
                     "predicted", figures_of(candidate));
}

static sn_status record_change(const sn_session *session, const json_t *proposal, sn_error *err)
{
    const sn_op *op = session->op;
    const sn_metadata *metadata = session->table->metadata;
    int64_t now_ms = sn_clock_now_ms(op->env->clock);
    json_t *change = json_pack(
        "{ss sI sO? sO sO sI so sn}", "changed_at", sn_format_time(now_ms).text, "changed_ms",
        (json_int_t)now_ms, "run", json_object_get(op->receipt, "run"), "from",
        json_object_get(op->receipt, "from"), "to", json_object_get(op->receipt, "to"),
        "sequence_number", (json_int_t)metadata->last_sequence_number, "table_key",
        sn_json_text(sn_table_key(metadata)), "measured");
    json_object_update_missing(change, (json_t *)proposal);
    json_object_del(change, "layout");
    char *source = sn_catalog_source(op->catalog);
    sn_status status = sn_layout_store_change(op->state, source, op->table_id->text, change, err);
    free(source);
    json_decref(change);
    return status;
}

sn_status sn_layout_change(const sn_op *op, const json_t *proposal, sn_error *err)
{
    sn_session session;
    sn_status status;
    SN_CHECK(sn_session_open(&session, op, 0, err));
    SN_CHECK(sn_layout_declare(&session, json_object_get(proposal, "layout"), err));
    if (!sn_receipt_has_work(op->receipt)) {
        sn_receipt_set_reason(op->receipt, "the table declares this layout already");
        goto done;
    }
    json_object_set(op->receipt, "previous", json_object_get(proposal, "previous"));
    json_object_set(op->receipt, "predicted", json_object_get(proposal, "predicted"));
    /* The commit cannot be taken back. */
    if (!op->dry_run && record_change(&session, proposal, err) != SN_OK)
        sn_receipt_warn(op->receipt, "%s", err->message);
done:
    sn_session_close(&session);
    return status;
}

/* A prediction is worth having, but the table's owner needs none to decide. */
static sn_status predict_requested(const sn_op *op, const sn_layout_choice *choice, json_t **advice,
                                   sn_error *err)
{
    sn_advise_options options = choice->advise;
    options.only_requested = true;
    sn_status status = sn_layout_advise(op, &options, advice, err);
    if (status != SN_OK && status != SN_CANCELLED && status != SN_INVALID)
        sn_receipt_warn(op->receipt, "nothing was predicted: %s", err->message);
    return status == SN_CANCELLED ? status : SN_OK;
}

json_t *sn_layout_chosen_design(const sn_layout_choice *choice, const json_t *candidate)
{
    json_t *design = sn_design_extract(candidate);
    if (!sn_candidate_is(candidate, "changes_spec"))
        json_object_del(design, "partition_by");
    if (choice->advise.design)
        json_object_update(design, (json_t *)choice->advise.design);
    return design;
}

sn_status sn_layout_apply(const sn_op *op, const sn_layout_choice *choice, sn_error *err)
{
    json_t *advice = NULL, *candidate = NULL, *design = NULL, *proposal = NULL;
    bool is_named = sn_layout_is_requested(choice->advise.design);
    sn_status status;
    if (is_named) {
        SN_CHECK(predict_requested(op, choice, &advice, err));
        candidate = sn_layout_first_candidate(advice, is_requested);
    } else {
        SN_CHECK(sn_layout_choose(op, choice, false, &advice, &candidate, err));
    }
    design = sn_layout_chosen_design(choice, is_named ? NULL : candidate);
    proposal = sn_layout_propose(design, advice, candidate, "user",
                                 is_named || choice->number ? "asked for by name"
                                                            : "the best of the advice");
    SN_CHECK(sn_layout_change(op, proposal, err));
    json_object_set_new(op->receipt, "candidates",
                        json_pack("[o]", sn_design_extract(json_object_get(op->receipt, "to"))));
    if (!is_named && !choice->number && !sn_receipt_has_work(op->receipt)) {
        bool needs_spec = candidate != json_array_get(json_object_get(advice, "candidates"), 0);
        sn_receipt_set_reason(op->receipt, "%s%s", sn_json_string(advice, "reason", ""),
                              needs_spec ? ", but that takes --with-spec" : "");
    }
done:
    json_decref(proposal);
    json_decref(design);
    json_decref(advice);
    return status;
}
