#include "cli/commands.h"
#include "cli/rewrite_flags.h"
#include "cli/rewrite_print.h"

static const sn_flag merge_flags[] = {
    {"convert-equality", SN_FLAG_SWITCH, NULL, "also turn equality deletes into position deletes",
     0},
    SN_SCOPE_FLAGS,
    {0},
};

const sn_command sn_command_rewrite_position_deletes = {
    .name = "rewrite-position-deletes",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "make deletes cheaper to read, without rewriting data",
    .examples = "sinter rewrite-position-deletes db.orders\n"
                "sinter rewrite-position-deletes db.orders --convert-equality\n",
    .flags = merge_flags,
    .print = sn_print_rewrite,
};
