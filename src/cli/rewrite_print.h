/* cli/rewrite_print.h: the figures of commands that rewrite files. */
#ifndef SN_CLI_REWRITE_PRINT_H
#define SN_CLI_REWRITE_PRINT_H

#include "ops/receipt.h"

/* Groups, rewritten files, delete files and commits, as far as the receipt has them. */
void sn_print_rewrite(const sn_receipt *receipt);

#endif
