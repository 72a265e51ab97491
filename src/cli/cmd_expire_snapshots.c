#include "base/units.h"
#include "cli/cleanup_print.h"
#include "cli/commands.h"
#include "cli/rewrite_flags.h"

static const sn_flag flags[] = {
    {"older-than", SN_FLAG_DURATION, "AGE",
     "expire older snapshots (default: the policy's, else the table's, else 7d)", 0},
    {"retain-last", SN_FLAG_NUMBER, "N",
     "keep this many on each branch (default: the policy's, else the table's, else 1)", 1},
    {"min-age", SN_FLAG_DURATION, "AGE", "keep younger snapshots, whatever a table or branch says",
     0},
    SN_GRACE_FLAG,
    {"prune-metadata", SN_FLAG_SWITCH, NULL, "also remove unused schemas and partition specs", 0},
    {"include-external", SN_FLAG_SWITCH, NULL, "also delete files outside the table's folders", 0},
    SN_COMMIT_TIMEOUT_FLAG,
    {0},
};

static void print(const sn_receipt *receipt)
{
    const json_t *refs = json_object_get(receipt, "expired_refs");
    for (size_t i = 0; i < json_array_size(refs); i++)
        sn_print_field("expired ref", "%s", json_string_value(json_array_get(refs, i)));
    if (json_object_get(receipt, "pruned_schema_ids"))
        sn_print_field("pruned", "%zu of the schemas, %zu of the partition specs",
                       json_array_size(json_object_get(receipt, "pruned_schema_ids")),
                       json_array_size(json_object_get(receipt, "pruned_spec_ids")));
    sn_print_cleanup(receipt);

    const json_t *holds = json_object_get(receipt, "holds");
    for (size_t i = 0; i < json_array_size(holds); i++) {
        const json_t *hold = json_array_get(holds, i);
        sn_print_field("held", "%s %s keeps %s of the snapshots, and %s",
                       sn_json_string(hold, "kind", ""), sn_json_string(hold, "name", ""),
                       sn_format_count(sn_json_int(hold, "snapshots", 0)).text,
                       sn_format_size(sn_json_int(hold, "bytes", 0)).text);
    }
}

const sn_command sn_command_expire_snapshots = {
    .name = "expire-snapshots",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "remove old snapshots, and the files that only they used",
    .examples = "sinter expire-snapshots 'db.*' --dry-run\n"
                "sinter expire-snapshots db.events --older-than 36h --retain-last 10 --grace 1d\n",
    .flags = flags,
    .print = print,
};
