/* cli/rewrite_flags.h: the flags that commands which rewrite files share. */
#ifndef SN_CLI_REWRITE_FLAGS_H
#define SN_CLI_REWRITE_FLAGS_H

#include "cli/args.h"

/* clang-format off */
#define SN_COMMIT_TIMEOUT_FLAG                                                                    \
    {"commit-timeout", SN_FLAG_DURATION, "DURATION",                                              \
     "how long to retry a commit beside other writers (default: 5m)", 1}

#define SN_SCOPE_FLAGS                                                                            \
    {"where", SN_FLAG_TEXT, "PREDICATE", "only partitions that can hold matching rows", 0},       \
    {"branch", SN_FLAG_TEXT, "NAME", "the branch to rewrite (default: main)", 0},                 \
    {"commit-size", SN_FLAG_SIZE, "SIZE", "commit after this much input (default: 8GiB)", 1},     \
    SN_COMMIT_TIMEOUT_FLAG

#define SN_OUTPUT_FLAGS                                                                           \
    {"target-file-size", SN_FLAG_SIZE, "SIZE",                                                    \
     "size of new files (default: the table's, else 512MiB)", 1},                                 \
    {"verify", SN_FLAG_CHOICE, "default|full",                                                    \
     "full: also compare a checksum of every row before committing", 0}
/* clang-format on */

#endif
