#include "cli/commands.h"
#include "cli/rewrite_flags.h"
#include "cli/rewrite_print.h"

static const sn_flag compact_flags[] = {
    SN_OUTPUT_FLAGS,
    {"min-input-files", SN_FLAG_NUMBER, "N", "small files worth merging (default: 5)", 1},
    {"small-file-size", SN_FLAG_SIZE, "SIZE",
     "merge only smaller files (default: 75% of the target)", 1},
    {"delete-file-threshold", SN_FLAG_NUMBER, "N",
     "rewrite a file that this many delete files apply to (default: 10)", 1},
    {"delete-percent-threshold", SN_FLAG_NUMBER, "N",
     "rewrite a file with this many deletes per 100 rows (default: 30)", 1},
    {"sort-by", SN_FLAG_TEXT, "FIELDS",
     "sort rows, as in 'a, day(ts) DESC NULLS FIRST' (default: the table's order)", 0},
    {"zorder-by", SN_FLAG_TEXT, "FIELDS", "cluster rows along a Z-order curve", 0},
    {"hilbert-by", SN_FLAG_TEXT, "FIELDS", "cluster rows along a Hilbert curve", 0},
    {"no-sort", SN_FLAG_SWITCH, NULL, "ignore the table's order, and only merge files", 0},
    {"rewrite-all", SN_FLAG_SWITCH, NULL, "rewrite every file, whatever its size", 0},
    {"migrate-spec", SN_FLAG_SWITCH, NULL, "move old files to the current partition spec", 0},
    SN_SCOPE_FLAGS,
    {0},
};

const sn_command sn_command_compact = {
    .name = "compact",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "merge small data files, split large ones, sort them, and apply their deletes",
    .examples = "sinter compact db.events --uri sqlite:///catalog.db\n"
                "sinter compact 'db.*' --target-file-size 256MiB --dry-run\n"
                "sinter compact db.events --sort-by 'region, ts DESC'\n"
                "sinter compact db.events --where \"ts >= '2024-01-01'\" --verify full\n",
    .flags = compact_flags,
    .print = sn_print_rewrite,
};
