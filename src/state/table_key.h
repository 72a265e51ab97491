/* state/table_key.h: how the store tells tables apart, whatever they are called. */
#ifndef SN_STATE_TABLE_KEY_H
#define SN_STATE_TABLE_KEY_H

#include "iceberg/metadata.h"

/*
 * Survives a rename, and differs for a new table under an old name. A copy of a table shares it,
 * so a record may only ever keep a file, or name one to be checked again. Borrowed.
 */
static inline const char *sn_table_key(const sn_metadata *metadata)
{
    return metadata->uuid ? metadata->uuid : metadata->location;
}

#endif
