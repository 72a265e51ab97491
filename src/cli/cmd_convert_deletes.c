#include "cli/commands.h"
#include "cli/rewrite_flags.h"
#include "cli/rewrite_print.h"

static const sn_flag convert_flags[] = {SN_OUTPUT_FLAGS, SN_SCOPE_FLAGS, {0}};

const sn_command sn_command_convert_deletes = {
    .name = "convert-deletes",
    .arguments = "TABLES",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "rewrite the data files that deletes apply to, so that no delete file is left",
    .examples = "sinter convert-deletes db.orders\n"
                "sinter convert-deletes db.orders --where \"region = 'eu'\"\n",
    .flags = convert_flags,
    .print = sn_print_rewrite,
};
