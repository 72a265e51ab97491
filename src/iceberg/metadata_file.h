/* iceberg/metadata_file.h: the last step in making a metadata file. Private to src/iceberg. */
#ifndef SN_ICEBERG_METADATA_FILE_H
#define SN_ICEBERG_METADATA_FILE_H

#include "iceberg/update.h"

/*
 * Checks that `next->json` would load (SN_INVALID if not), and names the file as the version after
 * `previous_location`, which may be NULL.
 */
SN_MUST_USE sn_status sn_next_metadata_seal(sn_next_metadata *next, const char *previous_location,
                                            sn_error *err);

#endif
