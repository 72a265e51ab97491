/* cli/receipt_print.h: receipts, for people. */
#ifndef SN_CLI_RECEIPT_PRINT_H
#define SN_CLI_RECEIPT_PRINT_H

#include "ops/receipt.h"

/* `print_own` may be NULL. */
void sn_print_receipt(const sn_receipt *receipt, void (*print_own)(const sn_receipt *));

/* As its own command would if `whole`, and with the autopilot's reason and cost if it has them. */
void sn_print_any_receipt(const sn_receipt *receipt, bool whole);

#endif
