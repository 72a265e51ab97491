/* control/by_name.h: what holds and policies mean for an operation that was asked for by name. */
#ifndef SN_CONTROL_BY_NAME_H
#define SN_CONTROL_BY_NAME_H

#include "codec/yaml.h"
#include "ops/step.h"

/*
 * Adds to `step` the options that it lacks and the table's policy has, and notes them in the
 * receipt as "from_policy". Unless `*admitted`, the receipt says why the table is skipped. `step`
 * is NULL for a command that is no step, and `config` may be NULL.
 */
SN_MUST_USE sn_status sn_by_name_admit(const sn_op *op, const sn_yaml *config, sn_step *step,
                                       bool *admitted, sn_error *err);

#endif
