#include "rewrite/sort_sample.h"

#include "base/hash.h"
#include "rewrite/sort_scan.h"

#include <pthread.h>

/* Quantiles of this many rows are right to about a fifth of a percent. */
#define SAMPLE_ROWS 65536
#define MIN_SAMPLE_ROWS 128

typedef struct sampler {
    const sn_roaring *dropped;
    int64_t *first_rows; /* Of each input, counting through all. */
    int64_t stride;
    size_t limit_bytes;

    pthread_mutex_t lock; /* Guards the rest. */
    sn_keys fields[SN_MAX_CURVE_FIELDS];
    size_t size_bytes;
} sampler;

static sn_status take_row(sampler *self, const sn_sort_key_reader *reader, size_t row,
                          sn_error *err)
{
    for (size_t f = 0; f < reader->field_count; f++) {
        sn_slice key = sn_keys_at(&reader->fields[f], row);
        self->size_bytes += key.size;
        if (self->size_bytes > self->limit_bytes)
            return sn_fail(err, SN_OVER_BUDGET,
                           "the values to cluster by are too long; raise --memory-limit");
        SN_TRY(sn_keys_add(&self->fields[f], key, err));
    }
    return SN_OK;
}

/* Takes one row from each stride, at a scattered place, lest the data have the same period. */
static sn_status visit(void *context, size_t input, int64_t position,
                       const sn_sort_key_reader *reader, sn_error *err)
{
    sampler *self = context;
    int64_t first = self->first_rows[input] + position, count = (int64_t)reader->fields[0].count;
    sn_status status = SN_OK;
    pthread_mutex_lock(&self->lock);
    for (int64_t start = first - first % self->stride; start < first + count && status == SN_OK;
         start += self->stride) {
        int64_t row = start - first + (int64_t)(sn_hash_mix((uint64_t)start) >> 1) % self->stride;
        if (row >= 0 && row < count &&
            !sn_roaring_contains(&self->dropped[input], (uint64_t)(position + row)))
            status = take_row(self, reader, (size_t)row, err);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

sn_status sn_sample_curve(const sn_destination *destination, const sn_roaring *dropped,
                          size_t memory_bytes, sn_curve **out, sn_error *err)
{
    const sn_task *task = destination->task;
    sampler self = {
        .dropped = dropped,
        .first_rows = sn_calloc(task->input_count, sizeof(int64_t)),
        .limit_bytes = memory_bytes / 4,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    int64_t row_count = 0, kept_count = 0;
    for (size_t i = 0; i < task->input_count; i++) {
        self.first_rows[i] = row_count;
        row_count += task->inputs[i].file.record_count;
        kept_count +=
            task->inputs[i].file.record_count - (int64_t)sn_roaring_cardinality(&dropped[i]);
    }

    *out = NULL;
    sn_status status = SN_OVER_BUDGET;
    for (int64_t rows = SAMPLE_ROWS; status == SN_OVER_BUDGET && rows >= MIN_SAMPLE_ROWS;
         rows /= 8) {
        self.stride = kept_count / rows + 1;
        self.size_bytes = 0;
        for (size_t f = 0; f < task->ordering.field_count; f++)
            sn_keys_init(&self.fields[f], destination->env->budget);
        status = sn_scan_sort_keys(destination, memory_bytes, visit, &self, err);
        if (status == SN_OK)
            status = sn_curve_new(&task->ordering, self.fields, destination->env->budget, out, err);
        for (size_t f = 0; f < task->ordering.field_count; f++)
            sn_keys_clear(&self.fields[f]);
    }
    pthread_mutex_destroy(&self.lock);
    free(self.first_rows);
    return status;
}
