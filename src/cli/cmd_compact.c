#include "cli/commands.h"
#include "cli/rewrite_flags.h"

static const sn_flag compact_flags[] = {
    SN_OUTPUT_FLAGS,
    {"min-input-files", SN_FLAG_NUMBER, "N", "small files worth merging (default: 5)", 1},
    {"delete-file-threshold", SN_FLAG_NUMBER, "N",
     "rewrite a file that this many delete files apply to (default: 10)", 1},
    {"delete-percent-threshold", SN_FLAG_NUMBER, "N",
     "rewrite a file with this many deletes per 100 rows (default: 30)", 1},
    {"rewrite-all", SN_FLAG_SWITCH, NULL, "rewrite every file, whatever its size", 0},
    {"migrate-spec", SN_FLAG_SWITCH, NULL, "move old files to the current partition spec", 0},
    SN_SCOPE_FLAGS,
    {0},
};

static sn_status compact(const sn_op *op, const sn_args *args, sn_error *err)
{
    sn_compact_options options = sn_compact_options_from_flags(args);
    options.min_input_files = sn_args_number(args, "min-input-files", 0);
    options.delete_file_threshold = sn_args_number(args, "delete-file-threshold", 0);
    options.delete_percent_threshold = sn_args_number(args, "delete-percent-threshold", 0);
    options.rewrite_all = sn_args_has(args, "rewrite-all");
    options.migrate_spec = sn_args_has(args, "migrate-spec");
    return sn_compact(op, &options, err);
}

const sn_command sn_command_compact = {
    .name = "compact",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "merge small data files, split large ones, and apply their deletes",
    .examples = "sinter compact db.events --uri sqlite:///catalog.db\n"
                "sinter compact 'db.*' --target-file-size 256MiB --dry-run\n"
                "sinter compact db.events --where \"ts >= '2024-01-01'\" --verify full\n",
    .flags = compact_flags,
    .operate = compact,
    .print = sn_print_rewrite,
};
