/* support/sample_file.h: small Iceberg schemas and Parquet files for unit tests. */
#ifndef SN_TESTS_SAMPLE_FILE_H
#define SN_TESTS_SAMPLE_FILE_H

#include "parquet/footer.h"
#include "rewrite/layout.h"

/* A cmocka fixture: `*state` becomes a `samples *`. Any failure below fails the test. */
typedef struct samples {
    void *directory;
    sn_env env;
    sn_storage *storage;
    sn_arena arena; /* Holds all that is returned. */
    json_t *documents;
    int file_count;
} samples;

int samples_setup(void **state);
int samples_teardown(void **state);

/*
 * `fields` is what goes between the brackets of a schema's JSON, with ' for ". Fields and elements
 * are optional unless stated, and structs and lists need not say which they are.
 */
const sn_schema *sample_schema(samples *s, const char *fields);
const sn_layout *sample_layout(samples *s, const char *fields);

typedef struct sample_file {
    sn_data_file file;
    sn_pq_footer footer;
    sn_slice bytes;
} sample_file;

/* Writes one row group, from one batch for each leaf. */
sample_file *sample_write(samples *s, const sn_layout *layout, const sn_pq_batch *columns);

/* A batch of longs whose levels are given as digits. `rep` is NULL outside lists. */
sn_pq_batch sample_longs(samples *s, const char *rep, const char *def, const int64_t *values,
                         size_t value_count);
#define LONGS(...) (const int64_t[]){__VA_ARGS__}, SN_COUNT_OF(((int64_t[]){__VA_ARGS__}))

#endif
