#include "cli/commands.h"
#include "ops/pin.h"

#include <inttypes.h>

static const sn_flag flags[] = {
    {"snapshot", SN_FLAG_NUMBER, "ID", "the snapshot to pin (default: the current one)", INT64_MIN},
    {"name", SN_FLAG_TEXT, "NAME", "what to call the pin (default: the snapshot's id)", 0},
    {"reason", SN_FLAG_TEXT, "TEXT", "why, for whoever finds it later", 0},
    {"remove", SN_FLAG_TEXT, "NAME", "remove this pin instead", 0},
    {"list", SN_FLAG_SWITCH, NULL, "only show the pins", 0},
    {0},
};

static sn_status check(const sn_args *args, sn_error *err)
{
    bool adding =
        sn_args_has(args, "snapshot") || sn_args_has(args, "name") || sn_args_has(args, "reason");
    if (adding + sn_args_has(args, "remove") + sn_args_has(args, "list") > 1)
        return sn_fail(err, SN_INVALID, "--remove and --list each stand alone");
    return SN_OK;
}

static sn_status pin(const sn_op *op, const sn_args *args, sn_error *err)
{
    const char *removed = sn_args_text(args, "remove");
    sn_pin_options options = {
        .action = removed                     ? SN_PIN_REMOVE
                  : sn_args_has(args, "list") ? SN_PIN_LIST
                                              : SN_PIN_ADD,
        .snapshot_id = {sn_args_has(args, "snapshot"), sn_args_number(args, "snapshot", 0)},
        .name = removed ? removed : sn_args_text(args, "name"),
        .reason = sn_args_text(args, "reason"),
    };
    return sn_pin(op, &options, err);
}

static void print(const sn_receipt *receipt)
{
    const json_t *pins = json_object_get(receipt, "pins");
    for (size_t i = 0; i < json_array_size(pins); i++) {
        const json_t *entry = json_array_get(pins, i);
        const char *reason = sn_json_string(entry, "reason", NULL);
        sn_print_field("pin", "%s: snapshot %" PRId64 "%s%s", sn_json_string(entry, "name", ""),
                       sn_json_int(entry, "snapshot_id", 0), reason ? ", " : "",
                       reason ? reason : "");
    }
}

const sn_command sn_command_pin = {
    .name = "pin",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "keep a snapshot from expiring",
    .examples = "sinter pin db.events --name audit --reason 'year-end figures'\n"
                "sinter pin db.events --remove audit\n",
    .flags = flags,
    .check = check,
    .operate = pin,
    .print = print,
};
