/* ops/prune.h: removes the schemas and partition specs that no kept snapshot needs. */
#ifndef SN_OPS_PRUNE_H
#define SN_OPS_PRUNE_H

#include "iceberg/reach.h"
#include "ops/commit.h"

/* Arrays of ids. Zero-initialise it. */
typedef struct sn_pruning {
    json_t *schema_ids;
    json_t *spec_ids;
} sn_pruning;

/* `marks` has SN_MARK_IN_USE for each snapshot that stays, and `reach` has been given them. */
void sn_prune_metadata(const sn_metadata *metadata, const sn_reach *reach, const uint32_t *marks,
                       sn_pruning *pruning, sn_change *change);

bool sn_pruning_is_done(const sn_pruning *pruning, const sn_metadata *metadata);
void sn_pruning_report(const sn_pruning *pruning, sn_receipt *receipt);
void sn_pruning_clear(sn_pruning *pruning);

#endif
