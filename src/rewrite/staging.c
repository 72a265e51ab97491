#include "rewrite/staging.h"

#include "base/map.h"
#include "base/spill.h"

#include <pthread.h>

typedef struct extent {
    int64_t offset;
    int64_t size_bytes;
} extent;

struct sn_staging {
    sn_storage base;
    sn_storage *inner;
    sn_spill *spill;
    bool sealed;
    pthread_mutex_t lock;
    sn_map extents; /* By path. */
};

typedef struct staged_input {
    sn_input base;
    sn_spill *spill;
    extent place;
} staged_input;

typedef struct staged_output {
    sn_output base;
    sn_staging *owner;
    char *path;
    extent place;
} staged_output;

static const extent *find(sn_staging *self, const char *path)
{
    pthread_mutex_lock(&self->lock);
    const extent *place = sn_map_get(&self->extents, sn_slice_str(path));
    pthread_mutex_unlock(&self->lock);
    return place;
}

static sn_status input_read_at(sn_input *base, int64_t offset, size_t size_bytes, void *out,
                               sn_error *err)
{
    const staged_input *self = (staged_input *)base;
    if (offset < 0 || offset + (int64_t)size_bytes > self->place.size_bytes)
        return sn_fail(err, SN_CORRUPT, "a temporary file ends too soon");
    return sn_spill_read(self->spill, self->place.offset + offset, size_bytes, out, err);
}

static void input_close(sn_input *self)
{
    free(self);
}

static sn_status staging_open(sn_storage *base, const char *path, sn_input **out, sn_error *err)
{
    sn_staging *self = (sn_staging *)base;
    const extent *place = find(self, path);
    if (!place)
        return self->inner->ops->open(self->inner, path, out, err);
    staged_input *input = SN_NEW(staged_input);
    *input = (staged_input){{input_read_at, input_close}, self->spill, *place};
    *out = &input->base;
    return SN_OK;
}

static sn_status staging_read_all(sn_storage *base, const char *path, sn_buffer *out, sn_error *err)
{
    sn_staging *self = (sn_staging *)base;
    const extent *place = find(self, path);
    if (!place)
        return self->inner->ops->read_all(self->inner, path, out, err);
    SN_TRY(sn_buffer_resize(out, (size_t)place->size_bytes, 1, err));
    return sn_spill_read(self->spill, place->offset, out->size, out->data, err);
}

static sn_status output_write(sn_output *base, sn_slice bytes, sn_error *err)
{
    staged_output *self = (staged_output *)base;
    int64_t offset;
    SN_TRY(sn_spill_append(self->owner->spill, bytes, &offset, err));
    SN_ASSERT(offset == self->place.offset + self->place.size_bytes);
    self->place.size_bytes += (int64_t)bytes.size;
    return SN_OK;
}

static sn_status output_finish(sn_output *base, sn_error *err)
{
    const staged_output *self = (staged_output *)base;
    sn_map *extents = &self->owner->extents;
    pthread_mutex_lock(&self->owner->lock);
    extent *place = SN_ARENA_NEW(&extents->arena, extent, 1);
    *place = self->place;
    sn_map_put(extents, sn_slice_str(self->path), NULL)->value = place;
    pthread_mutex_unlock(&self->owner->lock);
    return sn_arena_check(&extents->arena, 0, 0, err);
}

static void output_close(sn_output *base)
{
    free(((staged_output *)base)->path);
    free(base);
}

static sn_status staging_create(sn_storage *base, const char *path, sn_output **out, sn_error *err)
{
    sn_staging *self = (sn_staging *)base;
    if (self->sealed)
        return self->inner->ops->create(self->inner, path, out, err);
    staged_output *output = SN_NEW(staged_output);
    *output = (staged_output){
        .base = {output_write, output_finish, output_close},
        .owner = self,
        .path = sn_strdup(path),
        .place.offset = sn_spill_size_bytes(self->spill),
    };
    *out = &output->base;
    return SN_OK;
}

static size_t staging_concurrency(sn_storage *base, const char *path)
{
    sn_staging *self = (sn_staging *)base;
    return find(self, path) ? 1 : self->inner->ops->concurrency(self->inner, path);
}

static const sn_storage_ops staging_ops = {
    .open = staging_open,
    .read_all = staging_read_all,
    .create = staging_create,
    .concurrency = staging_concurrency,
};

sn_status sn_staging_open(const sn_env *env, sn_storage *inner, sn_staging **out, sn_error *err)
{
    sn_spill *spill;
    *out = NULL;
    SN_TRY(sn_spill_open(env, &spill, err));
    *out = SN_NEW(sn_staging);
    **out = (sn_staging){
        .base.ops = &staging_ops,
        .inner = inner,
        .spill = spill,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .extents.arena.budget = env->budget,
    };
    return SN_OK;
}

void sn_staging_close(sn_staging *self)
{
    if (!self)
        return;
    sn_map_clear(&self->extents);
    pthread_mutex_destroy(&self->lock);
    sn_spill_close(self->spill);
    free(self);
}

sn_storage *sn_staging_storage(sn_staging *self)
{
    return &self->base;
}

void sn_staging_seal(sn_staging *self)
{
    self->sealed = true;
}
