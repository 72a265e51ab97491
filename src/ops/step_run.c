/* Turns a step's options into those of the native operation, and runs it. */
#include "ops/compact.h"
#include "ops/expire.h"
#include "ops/expire_data.h"
#include "ops/merge_deletes.h"
#include "ops/orphans.h"
#include "ops/rewrite_manifests.h"
#include "ops/set_properties.h"
#include "ops/stats.h"
#include "ops/step.h"

static bool is_on(const json_t *options, const char *key)
{
    return json_is_true(json_object_get(options, key));
}

static sn_rewrite_scope read_scope(const sn_step *step)
{
    const json_t *options = sn_step_options(step);
    return (sn_rewrite_scope){
        .branch = sn_json_string(options, "branch", NULL),
        .where = sn_json_string(options, "where", NULL),
        .partitions = json_object_get(step, "partitions"),
        .commit_timeout_ms = sn_json_int(options, "commit_timeout_ms", 0),
        .commit_size_bytes = sn_json_int(options, "commit_size_bytes", 0),
    };
}

static sn_status read_ordering(const json_t *given, sn_compact_options *options, sn_error *err)
{
    static const char *const keys[] = {[SN_ORDERING_LINEAR] = "sort_by",
                                       [SN_ORDERING_ZORDER] = "zorder_by",
                                       [SN_ORDERING_HILBERT] = "hilbert_by"};
    options->no_sort = is_on(given, "no_sort");
    for (sn_ordering_kind kind = SN_ORDERING_LINEAR; kind <= SN_ORDERING_HILBERT; kind++) {
        const json_t *fields = json_object_get(given, keys[kind]);
        if (!fields)
            continue;
        if (options->order_by || options->no_sort)
            return sn_fail(err, SN_INVALID,
                           "give only one of --sort-by, --zorder-by, --hilbert-by and --no-sort");
        if (!json_is_string(fields))
            return sn_fail(err, SN_INVALID, "%s must be text, such as \"a, b\"", keys[kind]);
        options->order_by = json_string_value(fields);
        options->order_kind = kind;
    }
    return SN_OK;
}

static sn_status rewrite_data(const sn_op *op, const sn_step *step, sn_error *err)
{
    const json_t *given = sn_step_options(step);
    sn_compact_options options = {
        .scope = read_scope(step),
        .target_file_size_bytes = sn_json_int(given, "target_file_size_bytes", 0),
        .min_input_files = sn_json_int(given, "min_input_files", 0),
        .small_file_bytes = sn_json_int(given, "small_file_size_bytes", 0),
        .delete_file_threshold = sn_json_int(given, "delete_file_threshold", 0),
        .delete_percent_threshold = sn_json_int(given, "delete_percent_threshold", 0),
        .rewrite_all = is_on(given, "rewrite_all"),
        .migrate_spec = is_on(given, "migrate_spec"),
        .verify_full = sn_str_equal(sn_json_string(given, "verify", NULL), "full"),
    };
    SN_TRY(read_ordering(given, &options, err));
    if (sn_step_operation(step) == SN_OPERATION_CONVERT_DELETES)
        return sn_convert_deletes(op, &options, err);
    return sn_compact(op, &options, err);
}

static sn_status merge_deletes(const sn_op *op, const sn_step *step, sn_error *err)
{
    sn_merge_deletes_options options = {
        .scope = read_scope(step),
        .convert_equality = is_on(sn_step_options(step), "convert_equality"),
    };
    return sn_merge_deletes(op, &options, err);
}

static sn_status rewrite_manifests(const sn_op *op, const json_t *given, sn_error *err)
{
    sn_rewrite_manifests_options options = {
        .branch = sn_json_string(given, "branch", NULL),
        .target_bytes = sn_json_int(given, "target_size_bytes", 0),
        .rewrite_all = is_on(given, "rewrite_all"),
        .commit_timeout_ms = sn_json_int(given, "commit_timeout_ms", 0),
    };
    return sn_rewrite_manifests(op, &options, err);
}

static sn_status compute_stats(const sn_op *op, const sn_step *step, sn_error *err)
{
    const json_t *given = sn_step_options(step);
    sn_stats_options options = {
        .branch = sn_json_string(given, "branch", NULL),
        .recompute = is_on(given, "recompute"),
        .commit_timeout_ms = sn_json_int(given, "commit_timeout_ms", 0),
    };
    sn_step_columns(step, &options.columns);
    sn_status status = sn_compute_stats(op, &options, err);
    sn_strings_clear(&options.columns);
    return status;
}

static sn_status expire_snapshots(const sn_op *op, const json_t *given, sn_error *err)
{
    sn_expire_options options = {
        .older_than_ms = sn_optional_from_json(given, "older_than_ms"),
        .retain_last = sn_optional_from_json(given, "retain_last"),
        .min_age_ms = sn_json_int(given, "min_age_ms", 0),
        .grace_ms = sn_json_int(given, "grace_ms", 0),
        .read_since_ms = sn_json_int(given, "read_since_ms", 0),
        .prune_metadata = is_on(given, "prune_metadata"),
        .include_external = is_on(given, "include_external"),
        .commit_timeout_ms = sn_json_int(given, "commit_timeout_ms", 0),
    };
    return sn_expire_snapshots(op, &options, err);
}

static sn_status remove_orphans(const sn_op *op, const json_t *given, sn_error *err)
{
    const json_t *owned = json_object_get(given, "owned_folder");
    SN_VEC(const char *) folders = {0};
    for (size_t i = 0; i < json_array_size(owned); i++)
        SN_VEC_PUSH(&folders, json_string_value(json_array_get(owned, i)));
    sn_orphan_options options = {
        .older_than_ms = sn_json_int(given, "older_than_ms", SN_DEFAULT_ORPHAN_AGE_MS),
        .grace_ms = sn_json_int(given, "grace_ms", 0),
        .force = is_on(given, "force"),
        .whole_location = is_on(given, "whole_location"),
        .owned_folders = folders.items,
        .owned_folder_count = folders.count,
    };
    sn_status status = sn_remove_orphans(op, &options, err);
    SN_VEC_CLEAR(&folders);
    return status;
}

static sn_status expire_data(const sn_op *op, const json_t *given, sn_error *err)
{
    sn_expire_data_options options = {
        .older_than_ms = sn_json_int(given, "older_than_ms", 0),
        .column = sn_json_string(given, "column", NULL),
        .branch = sn_json_string(given, "branch", NULL),
        .commit_timeout_ms = sn_json_int(given, "commit_timeout_ms", 0),
    };
    return sn_expire_data(op, &options, err);
}

sn_status sn_step_run(const sn_op *op, const sn_step *step, sn_error *err)
{
    const json_t *options = sn_step_options(step);
    switch (sn_step_operation(step)) {
    case SN_OPERATION_SET_PROPERTIES:
        return sn_set_properties(op, json_object_get(options, "properties"), err);
    case SN_OPERATION_EXPIRE_DATA:
        return expire_data(op, options, err);
    case SN_OPERATION_CONVERT_DELETES:
    case SN_OPERATION_COMPACT:
        return rewrite_data(op, step, err);
    case SN_OPERATION_REWRITE_POSITION_DELETES:
        return merge_deletes(op, step, err);
    case SN_OPERATION_REWRITE_MANIFESTS:
        return rewrite_manifests(op, options, err);
    case SN_OPERATION_COMPUTE_STATS:
        return compute_stats(op, step, err);
    case SN_OPERATION_EXPIRE_SNAPSHOTS:
        return expire_snapshots(op, options, err);
    case SN_OPERATION_REMOVE_ORPHANS:
        return remove_orphans(op, options, err);
    case SN_OPERATION_COUNT:
        break;
    }
    return sn_fail(err, SN_INVALID, "unknown operation '%s'",
                   sn_json_string(step, "operation", ""));
}
