/* ops/pin.h: keeps a snapshot from expiring, with a tag where the catalog allows one. */
#ifndef SN_OPS_PIN_H
#define SN_OPS_PIN_H

#include "iceberg/data_file.h"
#include "ops/op.h"

typedef enum sn_pin_action {
    SN_PIN_ADD,
    SN_PIN_REMOVE,
    SN_PIN_LIST,
} sn_pin_action;

typedef struct sn_pin_options {
    sn_pin_action action;
    sn_optional snapshot_id; /* Absent: the current one. */
    const char *name;        /* NULL: the snapshot's id. */
    const char *reason;      /* May be NULL. */
} sn_pin_options;

/* Every action leaves the table's pins in the receipt. A dry run adds the one it would make. */
SN_MUST_USE sn_status sn_pin(const sn_op *op, const sn_pin_options *options, sn_error *err);

#endif
