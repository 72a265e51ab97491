/* base/spill.h: scratch space on disk. */
#ifndef SN_BASE_SPILL_H
#define SN_BASE_SPILL_H

#include "base/buffer.h"
#include "base/env.h"

/* The file has no name, so it goes with the process. Threads may append and read at once. */
typedef struct sn_spill sn_spill;

SN_MUST_USE sn_status sn_spill_open(const sn_env *env, sn_spill **out, sn_error *err);
SN_MUST_USE sn_status sn_spill_append(sn_spill *spill, sn_slice bytes, int64_t *offset,
                                      sn_error *err);
SN_MUST_USE sn_status sn_spill_read(sn_spill *spill, int64_t offset, size_t size_bytes, void *out,
                                    sn_error *err);

/* Where some appended bytes are. */
typedef struct sn_spill_block {
    int64_t offset;
    size_t size_bytes;
} sn_spill_block;

/* Replaces the contents of `out` with the block. */
SN_MUST_USE sn_status sn_spill_load(sn_spill *spill, sn_spill_block block, sn_buffer *out,
                                    sn_error *err);

/* Asks the system to start reading a block that will soon be loaded. */
void sn_spill_prefetch(sn_spill *spill, sn_spill_block block);

int64_t sn_spill_size_bytes(const sn_spill *spill);
void sn_spill_close(sn_spill *spill);

#endif
