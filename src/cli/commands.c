#include "cli/commands.h"

#include "base/units.h"

const sn_command *const sn_commands[] = {
    &sn_command_demo,
    &sn_command_compact,
    &sn_command_convert_deletes,
    &sn_command_rewrite_position_deletes,
    &sn_command_rewrite_manifests,
    &sn_command_compute_stats,
    &sn_command_expire_snapshots,
    &sn_command_remove_orphans,
    &sn_command_expire_data,
    &sn_command_pin,
    &sn_command_verify,
    &sn_command_rollback,
    &sn_command_undo,
    &sn_command_connect,
    &sn_command_runs,
    NULL,
};

const sn_flag sn_common_flags[] = {
    {"catalog", SN_FLAG_TEXT, "NAME", "the catalog's name, as in .pyiceberg.yaml", 0},
    {"uri", SN_FLAG_TEXT, "URI", "sqlite:///, postgresql://, http(s):// or thrift://", 0},
    {"warehouse", SN_FLAG_TEXT, "LOCATION", "the catalog's warehouse", 0},
    {"property", SN_FLAG_LIST, "KEY=VALUE", "a catalog or storage property; repeatable", 0},
    {"config", SN_FLAG_TEXT, "FILE", "a sinter.yaml", 0},
    {"state", SN_FLAG_TEXT, "DIR|URI", "where records are kept (default: $XDG_STATE_HOME/sinter)",
     0},
    {"engine", SN_FLAG_TEXT, "NAME", "what runs the work (default: native)", 0},
    {"threads", SN_FLAG_NUMBER, "N", "worker threads (default: the usable cores)", 1},
    {"memory-limit", SN_FLAG_SIZE, "SIZE", "most memory to use (default: half of what there is)",
     32 * SN_MIB},
    {"spill-dir", SN_FLAG_TEXT, "DIR", "for work that exceeds memory (default: $TMPDIR)", 0},
    {"dry-run", SN_FLAG_SWITCH, NULL, "say what would be done, and change nothing", 0},
    {"json", SN_FLAG_SWITCH, NULL, "print one JSON document", 0},
    {"verbose", SN_FLAG_SWITCH, NULL, "log each step to stderr", 0},
    {"help", SN_FLAG_SWITCH, NULL, "show help", 0},
    {0},
};
