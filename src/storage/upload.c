/*
 * Writes an object: in one request if it is small, else in parts that travel while the writer fills
 * the next.
 *
 * U1. Only `finish` publishes, and only if every part arrived.
 * U2. A part is sent only once a byte beyond it exists, so the last part is known and not empty.
 * U3. One part's memory is enough. More is held only while the budget has plenty to spare.
 */
#include "base/units.h"
#include "storage/bucket.h"

#include <pthread.h>

#define MAX_PARTS_IN_FLIGHT 8
#define SPARE_PARTS_REQUIRED 4
/* What is free now may be promised to the writer, so one upload takes only a share of the limit. */
#define BUDGET_SHARES 16
/* S3 takes 10,000 parts. Growing them at this pace reaches hundreds of GiB within that. */
#define PARTS_PER_DOUBLING 1500
#define SMALL_OBJECT_BYTES ((size_t)SN_MIB)
#define COMPARED_BYTES ((size_t)256 * SN_KIB)

typedef struct flight {
    struct object_output *output;
    sn_buffer bytes;
    sn_part part;
    sn_text receipt;
    pthread_t thread;
    bool has_thread;
    sn_status status;
    sn_error err;
} flight;

typedef struct object_output {
    sn_output base;
    sn_bucket *bucket;
    char *path;
    sn_upload upload;
    sn_buffer filling;
    size_t part_bytes;
    int64_t sent_bytes;
    size_t started; /* Parts. Those from `landed` on are in `flights`, a ring. */
    size_t landed;
    flight flights[MAX_PARTS_IN_FLIGHT];
    sn_text receipts;
    bool failed;
    bool finished;
} object_output;

static bool takes_parts_in_order(const object_output *self)
{
    return self->bucket->ops->complete == NULL;
}

static sn_part next_part(const object_output *self, bool is_last)
{
    return (sn_part){self->started + 1, self->sent_bytes, sn_buffer_slice(&self->filling), is_last};
}

static void *fly(void *argument)
{
    flight *self = argument;
    sn_bucket *bucket = self->output->bucket;
    self->status = bucket->ops->put_part(bucket, &self->output->upload, &self->part, &self->receipt,
                                         &self->err);
    return NULL;
}

/* Waits for the oldest part. Its memory becomes the next to fill, if that is lacking. */
static sn_status land(object_output *self, sn_error *err)
{
    flight *oldest = &self->flights[self->landed++ % MAX_PARTS_IN_FLIGHT];
    if (oldest->has_thread)
        pthread_join(oldest->thread, NULL);
    sn_text_puts(&self->receipts, sn_text_str(&oldest->receipt));
    sn_text_clear(&oldest->receipt);
    if (self->filling.data) {
        sn_buffer_clear(&oldest->bytes);
    } else {
        self->filling = oldest->bytes;
        self->filling.size = 0;
    }
    if (oldest->status != SN_OK)
        *err = oldest->err;
    return oldest->status;
}

static sn_status land_all(object_output *self, sn_error *err)
{
    while (self->landed < self->started)
        SN_TRY(land(self, err));
    return SN_OK;
}

static bool is_memory_short(const object_output *self)
{
    return sn_budget_available(self->filling.budget) / SPARE_PARTS_REQUIRED < self->part_bytes;
}

static bool may_hold_another_part(const object_output *self)
{
    const sn_budget *budget = self->filling.budget;
    size_t held = self->started - self->landed;
    size_t share_bytes = budget ? budget->limit_bytes / BUDGET_SHARES : SIZE_MAX;
    return held < MAX_PARTS_IN_FLIGHT && held < share_bytes / self->part_bytes &&
           !is_memory_short(self);
}

static sn_status send_full_part(object_output *self, sn_error *err)
{
    if (self->started == 0)
        SN_TRY(self->bucket->ops->begin(self->bucket, &self->upload, err));
    if (takes_parts_in_order(self))
        SN_TRY(land_all(self, err));

    flight *next = &self->flights[self->started % MAX_PARTS_IN_FLIGHT];
    *next = (flight){.output = self, .bytes = self->filling, .part = next_part(self, false)};
    self->filling = (sn_buffer){.budget = next->bytes.budget};
    self->sent_bytes += (int64_t)next->bytes.size;
    if (++self->started % PARTS_PER_DOUBLING == 0 && self->part_bytes < (size_t)SN_GIB)
        self->part_bytes *= 2;
    next->has_thread = pthread_create(&next->thread, NULL, fly, next) == 0;
    if (!next->has_thread)
        fly(next);

    /* U3 */
    if (may_hold_another_part(self) &&
        sn_buffer_reserve(&self->filling, self->part_bytes, err) == SN_OK)
        return SN_OK;
    SN_TRY(land(self, err));
    return is_memory_short(self) ? land_all(self, err) : SN_OK;
}

static sn_status append(object_output *self, sn_slice bytes, sn_error *err)
{
    sn_buffer *filling = &self->filling;
    while (bytes.size) {
        if (filling->size == self->part_bytes) /* U2 */
            SN_TRY(send_full_part(self, err));
        size_t room_bytes = self->part_bytes - filling->size;
        size_t step = SN_MIN(bytes.size, room_bytes);
        if (filling->size + step > SMALL_OBJECT_BYTES) /* Growing by steps would overshoot. */
            SN_TRY(sn_buffer_reserve(filling, room_bytes, err));
        SN_TRY(sn_buffer_append(filling, bytes.data, step, err));
        bytes = sn_slice_of(bytes.data + step, bytes.size - step);
    }
    return SN_OK;
}

static sn_status publish_parts(object_output *self, sn_error *err)
{
    sn_bucket *bucket = self->bucket;
    sn_part last = next_part(self, true);
    sn_text receipt = {0};
    sn_status status = SN_OK;
    if (takes_parts_in_order(self))
        SN_CHECK(land_all(self, err));
    SN_CHECK(bucket->ops->put_part(bucket, &self->upload, &last, &receipt, err));
    SN_CHECK(land_all(self, err)); /* U1 */
    sn_text_puts(&self->receipts, sn_text_str(&receipt));
    if (bucket->ops->complete)
        status = bucket->ops->complete(bucket, &self->upload, sn_text_str(&self->receipts), err);
done:
    sn_text_clear(&receipt);
    return status;
}

/*
 * When the reply to a successful attempt is lost, the next attempt is refused because the object
 * exists. It is ours if it has our size and ends as ours does: with a footer, if it is large.
 */
static bool arrived_unheard(object_output *self)
{
    sn_bucket *bucket = self->bucket;
    int64_t size_bytes = self->sent_bytes + (int64_t)self->filling.size;
    sn_file_info stored;
    sn_error ignored;
    if (bucket->ops->stat(bucket, self->upload.key, &stored, &ignored) != SN_OK ||
        stored.size_bytes != size_bytes)
        return false;
    size_t tail_bytes = SN_MIN(self->filling.size, COMPARED_BYTES);
    if (tail_bytes == 0)
        return true;

    uint8_t *tail = sn_calloc(tail_bytes, 1);
    bool same = sn_bucket_read(bucket, self->upload.key, size_bytes - (int64_t)tail_bytes,
                               tail_bytes, tail, &ignored) == SN_OK &&
                memcmp(tail, self->filling.data + self->filling.size - tail_bytes, tail_bytes) == 0;
    free(tail);
    return same;
}

static sn_status publish(object_output *self, sn_error *err)
{
    sn_bucket *bucket = self->bucket;
    sn_status status = self->started ? publish_parts(self, err)
                                     : bucket->ops->put(bucket, &self->upload,
                                                        sn_buffer_slice(&self->filling), err);
    if (status != SN_OK && !(self->upload.in_doubt && arrived_unheard(self)))
        return status;
    self->finished = true;
    sn_buffer_clear(&self->filling);
    return SN_OK;
}

static sn_status need_intact(const object_output *self, sn_error *err)
{
    SN_ASSERT(!self->finished);
    if (self->failed)
        return sn_fail(err, SN_IO, "%s is incomplete: an earlier write failed", self->path);
    return SN_OK;
}

static sn_status note_result(object_output *self, sn_status status, sn_error *err)
{
    self->failed = status != SN_OK;
    return sn_context(err, status, "writing %s", self->path);
}

static sn_status output_write(sn_output *base, sn_slice bytes, sn_error *err)
{
    object_output *self = (object_output *)base;
    SN_TRY(need_intact(self, err));
    return note_result(self, append(self, bytes, err), err);
}

static sn_status output_finish(sn_output *base, sn_error *err)
{
    object_output *self = (object_output *)base;
    SN_TRY(need_intact(self, err));
    return note_result(self, publish(self, err), err);
}

static void output_close(sn_output *base)
{
    object_output *self = (object_output *)base;
    sn_bucket *bucket = self->bucket;
    sn_error err;
    /* A part that arrived after the abort would be kept, and billed. */
    while (land_all(self, &err) != SN_OK)
        continue;
    if (!self->finished && self->upload.id && bucket->ops->abort &&
        bucket->ops->abort(bucket, self->upload.key, self->upload.id, &err) != SN_OK)
        sn_log(bucket->env, SN_LOG_WARNING, "an unfinished upload to %s remains: %s", self->path,
               err.message);
    sn_buffer_clear(&self->filling);
    sn_text_clear(&self->receipts);
    free(self->upload.id);
    free(self->path);
    free(self);
}

sn_output *sn_upload_new(sn_bucket *bucket, const char *path, const char *key)
{
    object_output *self = SN_NEW(object_output);
    self->base = (sn_output){output_write, output_finish, output_close};
    self->bucket = bucket;
    self->path = sn_strdup(path);
    self->upload.key = self->path + (key - path);
    self->filling.budget = bucket->env->budget;
    self->part_bytes = bucket->part_bytes;
    return &self->base;
}
