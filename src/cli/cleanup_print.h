/* cli/cleanup_print.h: the figures that expiry and orphan removal share. */
#ifndef SN_CLI_CLEANUP_PRINT_H
#define SN_CLI_CLEANUP_PRINT_H

#include "cli/command.h"

#define SN_GRACE_FLAG                                                        \
    {                                                                        \
        "grace", SN_FLAG_DURATION, "AGE",                                    \
            "condemn files now, and delete them on a run this much later", 0 \
    }

void sn_print_cleanup(const sn_receipt *receipt);

#endif
