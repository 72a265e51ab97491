#include "cli/cleanup_print.h"
#include "cli/commands.h"
#include "ops/orphans.h"

static const sn_flag flags[] = {
    {"older-than", SN_FLAG_DURATION, "AGE",
     "remove only older files (default: the policy's, else 7d)", 0},
    SN_GRACE_FLAG,
    {"force", SN_FLAG_SWITCH, NULL, "allow an age under 24h, or removing over half of the bytes",
     0},
    {"whole-location", SN_FLAG_SWITCH, NULL, "sweep beyond the data and metadata folders", 0},
    {"owned-folder", SN_FLAG_LIST, "LOCATION",
     "also sweep this custom data or metadata path, which no other table uses", 0},
    {0},
};

static sn_status check(const sn_args *args, sn_error *err)
{
    sn_orphan_options options = {
        .older_than_ms = sn_args_number(args, "older-than", SN_DEFAULT_ORPHAN_AGE_MS),
        .force = sn_args_has(args, "force"),
    };
    return sn_orphan_options_check(&options, err);
}

static void print(const sn_receipt *receipt)
{
    sn_print_cleanup(receipt);
    int64_t uploads = sn_json_int(receipt, "aborted_uploads", 0);
    int64_t unswept = sn_json_int(receipt, "unswept_files", 0);
    if (uploads > 0)
        sn_print_field("old uploads", "%s aborted", sn_format_count(uploads).text);
    if (unswept > 0)
        sn_print_field("not swept", "%s of the listed files (see --whole-location)",
                       sn_format_count(unswept).text);
    const json_t *folders = json_object_get(receipt, "unscanned_folders");
    for (size_t i = 0; i < json_array_size(folders); i++)
        sn_print_field("not scanned", "%s (see --owned-folder)",
                       json_string_value(json_array_get(folders, i)));
    if (json_is_true(json_object_get(receipt, "forced")))
        sn_print_field("forced", "yes");
}

const sn_command sn_command_remove_orphans = {
    .name = "remove-orphans",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "remove old files that no snapshot refers to",
    .examples = "sinter remove-orphans db.events --dry-run\n"
                "sinter remove-orphans 'db.*' --older-than 3d --grace 1d\n",
    .flags = flags,
    .check = check,
    .print = print,
};
