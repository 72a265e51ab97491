/* ops/verify_file.h: checks one data or delete file against its manifest entry. */
#ifndef SN_OPS_VERIFY_FILE_H
#define SN_OPS_VERIFY_FILE_H

#include "catalog/catalog.h"

/* One for each thread: it reuses its buffers from file to file. */
typedef struct sn_file_checker sn_file_checker;

SN_MUST_USE sn_status sn_file_checker_new(const sn_env *env, const sn_table *table, bool deep,
                                          sn_file_checker **out, sn_error *err);
void sn_file_checker_free(sn_file_checker *checker);

/*
 * `file` has packed metrics if the check is deep. SN_NOT_FOUND and SN_CORRUPT are faults of the
 * file; SN_UNSUPPORTED means that its size is right but we cannot look inside.
 */
SN_MUST_USE sn_status sn_file_checker_run(sn_file_checker *checker, const sn_data_file *file,
                                          sn_error *err);

/* SN_NOT_FOUND or SN_CORRUPT unless the file is there with this size. Errors do not name it. */
SN_MUST_USE sn_status sn_check_stored_size(sn_storage *storage, const char *path,
                                           int64_t size_bytes, sn_error *err);

/*
 * Whether a reader that trusts the bound, a binary single value, would pass over `value`. False
 * where readers ignore bounds or disagree on their order.
 */
bool sn_bound_excludes(const sn_type *type, sn_slice bound, bool is_upper, const sn_value *value);

#endif
