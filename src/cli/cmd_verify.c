#include "base/units.h"
#include "cli/commands.h"
#include "ops/verify.h"

static const sn_flag flags[] = {
    {"deep", SN_FLAG_SWITCH, NULL, "also decode every page, and check bounds and counts", 0},
    {"current", SN_FLAG_SWITCH, NULL, "only the snapshots that branches and tags point to", 0},
    {0},
};

static sn_status verify(const sn_op *op, const sn_args *args, sn_error *err)
{
    sn_verify_options options = {sn_args_has(args, "deep"), sn_args_has(args, "current")};
    return sn_verify(op, &options, err);
}

static void print(const sn_receipt *receipt)
{
    if (json_object_get(receipt, "checked_snapshots"))
        sn_print_field("checked", "snapshots: %s, manifests: %s, files: %s (%s)",
                       sn_format_count(sn_json_int(receipt, "checked_snapshots", 0)).text,
                       sn_format_count(sn_json_int(receipt, "checked_manifests", 0)).text,
                       sn_format_count(sn_json_int(receipt, "checked_files", 0)).text,
                       sn_format_size(sn_json_int(receipt, "checked_bytes", 0)).text);
    const json_t *faults = json_object_get(receipt, "faults");
    for (size_t i = 0; i < json_array_size(faults); i++) {
        const json_t *fault = json_array_get(faults, i);
        sn_print_field("fault", "%s: %s", sn_json_string(fault, "path", ""),
                       sn_json_string(fault, "problem", ""));
    }
    int64_t unlisted = sn_json_int(receipt, "fault_count", 0) - (int64_t)json_array_size(faults);
    if (unlisted > 0)
        sn_print_field("fault", "and %s more", sn_format_count(unlisted).text);
}

const sn_command sn_command_verify = {
    .name = "verify",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "check that every file is there, and is what the metadata says",
    .examples = "sinter verify 'db.*'\n"
                "sinter verify db.events --deep --current\n",
    .flags = flags,
    .operate = verify,
    .print = print,
};
