/* Makes a storage of a bucket: all that is the same for every object store, but for uploads. */
#include "base/parallel.h"
#include "storage/bucket.h"

/* After this many deletes in a row fail for want of an answer, the rest would only add delay. */
#define MAX_UNANSWERED_DELETES 64
#define MAX_BATCHES_IN_FLIGHT 4

typedef struct object_store {
    sn_storage base;
    sn_bucket *bucket;
} object_store;

typedef struct object_input {
    sn_input base;
    sn_bucket *bucket;
    char *path;
} object_input;

static sn_bucket *bucket_of(sn_storage *storage)
{
    return ((object_store *)storage)->bucket;
}

static const char *key_of(const char *path)
{
    const char *authority = strstr(path, "://") + strlen("://");
    const char *slash = strchr(authority, '/');
    return slash ? slash + 1 : authority + strlen(authority);
}

/* A request with no key would act on the bucket itself. */
static sn_status need_key(const char *path, sn_error *err)
{
    return *key_of(path) ? SN_OK : sn_fail(err, SN_INVALID, "%s is a bucket, not a file", path);
}

static sn_status input_read_at(sn_input *base, int64_t offset, size_t size_bytes, void *out,
                               sn_error *err)
{
    const object_input *self = (object_input *)base;
    if (size_bytes == 0)
        return SN_OK;
    sn_status status =
        offset < 0 ? sn_fail(err, SN_CORRUPT, "an offset lies before the start of the file")
                   : sn_bucket_read(self->bucket, key_of(self->path), offset, size_bytes, out, err);
    return sn_context(err, status, "reading %s", self->path);
}

static void input_close(sn_input *base)
{
    free(((object_input *)base)->path);
    free(base);
}

static sn_status store_open(sn_storage *base, const char *path, sn_input **out, sn_error *err)
{
    *out = NULL;
    SN_TRY(need_key(path, err));
    object_input *input = SN_NEW(object_input);
    *input = (object_input){{input_read_at, input_close}, bucket_of(base), sn_strdup(path)};
    *out = &input->base;
    return SN_OK;
}

static sn_status store_read_all(sn_storage *base, const char *path, sn_buffer *out, sn_error *err)
{
    SN_TRY(need_key(path, err));
    sn_bucket *bucket = bucket_of(base);
    /* The buffer's budget is what bounds the reply. */
    sn_exchange call = {.request = {.method = "GET", .max_reply_bytes = SIZE_MAX},
                        .reply.body = *out};
    sn_status status = bucket->ops->get(bucket, key_of(path), &call, err);
    if (status == SN_OK && call.reply.status != 200)
        status =
            sn_fail(err, SN_IO, "the store answered %d, not the whole file", call.reply.status);
    *out = call.reply.body;
    call.reply.body = (sn_buffer){0};
    if (status == SN_OK)
        status = sn_buffer_reserve(out, 0, err);
    else
        out->size = 0;
    return sn_context(err, sn_exchange_end(&call, status), "reading %s", path);
}

static sn_status store_create(sn_storage *base, const char *path, sn_output **out, sn_error *err)
{
    *out = NULL;
    SN_TRY(need_key(path, err));
    *out = sn_upload_new(bucket_of(base), path, key_of(path));
    return SN_OK;
}

static sn_status store_stat(sn_storage *base, const char *path, sn_file_info *out, sn_error *err)
{
    SN_TRY(need_key(path, err));
    sn_bucket *bucket = bucket_of(base);
    *out = (sn_file_info){.path = path};
    return sn_context(err, bucket->ops->stat(bucket, key_of(path), out, err), "looking up %s",
                      path);
}

typedef struct listing {
    const char *prefix;
    sn_list_fn visit_file; /* One of these two is set. */
    sn_upload_fn visit_upload;
    void *context;
} listing;

/* Turns a listed key into a path that starts with the prefix, as the caller spelled it. */
static sn_status to_path(const listing *self, sn_page *page, const char **key, sn_error *err)
{
    const char *key_prefix = key_of(self->prefix);
    if (!sn_starts_with(*key, key_prefix))
        return sn_fail(err, SN_IO, "listing %s: the store returned %s, which is not under it",
                       self->prefix, *key);
    *key = sn_arena_strf(&page->arena, "%s%s", self->prefix, *key + strlen(key_prefix));
    return SN_OK;
}

static bool is_directory_marker(const sn_file_info *file)
{
    return sn_ends_with(file->path, "/") ||
           (file->size_bytes == 0 && sn_ends_with(file->path, "_$folder$"));
}

static sn_status visit_page(const listing *self, sn_page *page, sn_error *err)
{
    for (size_t i = 0; self->visit_file && i < page->files.count; i++) {
        sn_file_info *file = &page->files.items[i];
        if (is_directory_marker(file))
            continue;
        SN_TRY(to_path(self, page, &file->path, err));
        SN_TRY(self->visit_file(self->context, file, err));
    }
    for (size_t i = 0; self->visit_upload && i < page->uploads.count; i++) {
        SN_TRY(to_path(self, page, &page->uploads.items[i].path, err));
        SN_TRY(self->visit_upload(self->context, &page->uploads.items[i], err));
    }
    return SN_OK;
}

static sn_status walk_pages(sn_bucket *bucket, const listing *self, sn_error *err)
{
    SN_ASSERT(sn_ends_with(self->prefix, "/"));
    sn_page page = {.arena.budget = bucket->env->budget};
    char *cursor = NULL;
    sn_status status;
    do {
        sn_arena_reset(&page.arena);
        page.files.count = page.uploads.count = 0;
        page.next = NULL;
        status = (self->visit_file ? bucket->ops->list : bucket->ops->list_uploads)(
            bucket, key_of(self->prefix), cursor, &page, err);
        if (status == SN_OK && cursor && sn_str_equal(cursor, page.next))
            status = sn_fail(err, SN_IO, "the store keeps sending the same page");
        SN_CHECK(sn_context(err, status, "listing %s", self->prefix));
        SN_CHECK(visit_page(self, &page, err));
        free(cursor);
        cursor = sn_strdup(page.next);
    } while (cursor);
done:
    free(cursor);
    SN_VEC_CLEAR(&page.files);
    SN_VEC_CLEAR(&page.uploads);
    sn_arena_clear(&page.arena);
    return status;
}

static sn_status store_list(sn_storage *base, const char *prefix, sn_list_fn visit, void *context,
                            sn_error *err)
{
    return walk_pages(bucket_of(base), &(listing){prefix, visit, NULL, context}, err);
}

static sn_status store_list_uploads(sn_storage *base, const char *prefix, sn_upload_fn visit,
                                    void *context, sn_error *err)
{
    sn_bucket *bucket = bucket_of(base);
    if (!bucket->ops->list_uploads)
        return SN_OK;
    return walk_pages(bucket, &(listing){prefix, NULL, visit, context}, err);
}

static sn_status store_abort_upload(sn_storage *base, const sn_upload_info *upload, sn_error *err)
{
    sn_bucket *bucket = bucket_of(base);
    SN_TRY(need_key(upload->path, err));
    /* Without an id, the same request would delete the object. */
    if (!bucket->ops->list_uploads || !*upload->id)
        return sn_fail(err, SN_INVALID, "no upload to %s has that id", upload->path);
    return sn_context(err, bucket->ops->abort(bucket, key_of(upload->path), upload->id, err),
                      "aborting an upload to %s", upload->path);
}

static sn_status store_is_versioned(sn_storage *base, const char *path, bool *out, sn_error *err)
{
    sn_bucket *bucket = bucket_of(base);
    return sn_context(err, bucket->ops->is_versioned(bucket, key_of(path), out, err),
                      "asking whether %s keeps old versions", bucket->name);
}

/*
 * R1. A key counts as removed only when the store says so, of that key.
 * R2. One key's failure does not stop the others.
 */
typedef struct removal {
    sn_bucket *bucket;
    const char *const *paths;
    const char **keys;
    sn_removal *results;
    size_t count;
    atomic_int unanswered;
    atomic_bool failed;
    sn_status status; /* With `err`, written only by the thread that set `failed`. */
    sn_error *err;
} removal;

static void note_outcome(removal *self, sn_status status, const sn_error *err)
{
    if (status == SN_IO)
        atomic_fetch_add(&self->unanswered, 1);
    else
        atomic_store(&self->unanswered, 0);
    if (status != SN_OK && !atomic_exchange(&self->failed, true)) {
        self->status = status == SN_NOT_FOUND ? SN_IO : status;
        *self->err = *err;
    }
}

static sn_status remove_batch(void *context, size_t batch, size_t worker, sn_error *err)
{
    (void)worker;
    removal *self = context;
    size_t start = batch * SN_BUCKET_MAX_BATCH_KEYS;
    size_t count = SN_MIN(self->count - start, SN_BUCKET_MAX_BATCH_KEYS);
    if (atomic_load(&self->unanswered) >= MAX_UNANSWERED_DELETES)
        return SN_OK;
    sn_status status = self->bucket->ops->remove_batch(self->bucket, self->keys + start, count,
                                                       self->results + start, err);
    note_outcome(self, sn_context(err, status, "deleting from %s", self->bucket->name), err);
    return SN_OK; /* R2 */
}

static sn_status remove_one(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    removal *self = context;
    if (self->results[item] != SN_REMOVAL_OPEN ||
        atomic_load(&self->unanswered) >= MAX_UNANSWERED_DELETES)
        return SN_OK;
    sn_status status = need_key(self->paths[item], err);
    if (status == SN_OK)
        status = self->bucket->ops->remove(self->bucket, self->keys[item], err);
    if (status == SN_OK)
        self->results[item] = SN_REMOVAL_DONE;
    note_outcome(self, sn_context(err, status, "deleting %s", self->paths[item]), err);
    return SN_OK; /* R2 */
}

static sn_status store_remove(sn_storage *base, const char *const *paths, size_t count,
                              bool *removed, sn_error *err)
{
    sn_bucket *bucket = bucket_of(base);
    removal self = {.bucket = bucket, .paths = paths, .count = count, .err = err};
    self.keys = sn_calloc(count, sizeof *self.keys);
    self.results = sn_calloc(count, sizeof *self.results);
    for (size_t i = 0; i < count; i++)
        self.keys[i] = key_of(paths[i]);

    /* An interrupted job still has its own output to remove. */
    const sn_env uninterrupted = {.threads = 1};
    sn_error unused;
    size_t batches = (count + SN_BUCKET_MAX_BATCH_KEYS - 1) / SN_BUCKET_MAX_BATCH_KEYS;
    if (bucket->ops->remove_batch && count > 1)
        SN_ASSERT(sn_parallel_for(&uninterrupted, MAX_BATCHES_IN_FLIGHT, batches, remove_batch,
                                  &self, &unused) == SN_OK);
    size_t open = 0;
    for (size_t i = 0; i < count; i++)
        open += self.results[i] == SN_REMOVAL_OPEN;
    if (open)
        SN_ASSERT(sn_parallel_for(&uninterrupted, SN_MIN(open, bucket->concurrency), count,
                                  remove_one, &self, &unused) == SN_OK);

    for (size_t i = 0; i < count; i++)
        removed[i] = self.results[i] == SN_REMOVAL_DONE; /* R1 */
    free(self.results);
    free((void *)self.keys);
    return self.status;
}

static size_t store_concurrency(sn_storage *base, const char *path)
{
    (void)path;
    return bucket_of(base)->concurrency;
}

static void store_close(sn_storage *base)
{
    sn_bucket *bucket = bucket_of(base);
    bucket->ops->close(bucket);
    free(base);
}

sn_storage *sn_object_store_new(sn_bucket *bucket)
{
    static const sn_storage_ops ops = {
        .open = store_open,
        .read_all = store_read_all,
        .create = store_create,
        .stat = store_stat,
        .list = store_list,
        .remove = store_remove,
        .concurrency = store_concurrency,
        .close = store_close,
        .list_uploads = store_list_uploads,
        .abort_upload = store_abort_upload,
        .is_versioned = store_is_versioned,
    };
    object_store *self = SN_NEW(object_store);
    *self = (object_store){{&ops}, bucket};
    return &self->base;
}
