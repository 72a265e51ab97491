/* Hands each path to the disk or to its bucket, with the properties that a grant gives it. */
#include "base/map.h"
#include "net/url.h"
#include "storage/bucket.h"
#include "storage/local.h"
#include "storage/vended.h"

#include <ctype.h>
#include <pthread.h>

typedef struct scheme {
    const char *name;
    sn_bucket_open_fn *open;
} scheme;

static const scheme schemes[] = {
    {"s3", sn_s3_open},      {"s3a", sn_s3_open},    {"s3n", sn_s3_open},
    {"gs", sn_gcs_open},     {"gcs", sn_gcs_open},   {"abfs", sn_adls_open},
    {"abfss", sn_adls_open}, {"wasb", sn_adls_open}, {"wasbs", sn_adls_open},
};

typedef struct router {
    sn_storage base;
    const sn_env *env;
    json_t *properties;
    json_t *grant;
    sn_storage_vendor *vendor;
    sn_storage *local;
    pthread_mutex_t lock;
    sn_map routes; /* Under the lock. By the part of a path that decides its properties. */
} router;

typedef struct route {
    const router *owner;
    char *sample_path; /* Finds the route's entry in a new grant, whose prefixes may differ. */
    sn_storage *storage;
} route;

/* The length of the scheme that `path` starts with, or 0. */
static size_t scheme_length(const char *path)
{
    size_t length = 0;
    while (isalnum((unsigned char)path[length]) || (path[length] && strchr("+-.", path[length])))
        length++;
    return sn_starts_with(path + length, ":/") ? length : 0;
}

/* NULL unless `path` is in an object store. `*rest` follows its "://". */
static const scheme *find_scheme(const char *path, const char **rest)
{
    size_t length = scheme_length(path);
    for (size_t i = 0; i < SN_COUNT_OF(schemes) && sn_starts_with(path + length, "://"); i++) {
        if (strlen(schemes[i].name) == length && strncasecmp(path, schemes[i].name, length) == 0) {
            *rest = path + length + strlen("://");
            return &schemes[i];
        }
    }
    return NULL;
}

/* How much of `path` after its scheme the prefix covers, or -1. A store's schemes count as one. */
static ptrdiff_t match_prefix(const char *prefix, const char *path)
{
    const char *prefix_rest, *path_rest;
    const scheme *ours = find_scheme(path, &path_rest), *theirs = find_scheme(prefix, &prefix_rest);
    if (!ours || !theirs) /* Catalogs also vend for a bare scheme, such as "s3". */
        return sn_starts_with(path, prefix) ? 0 : -1;
    bool matches = ours->open == theirs->open && sn_starts_with(path_rest, prefix_rest);
    return matches ? (ptrdiff_t)strlen(prefix_rest) : -1;
}

static json_t *best_entry(const json_t *grant, const char *path, size_t *prefix_bytes)
{
    const json_t *entries = json_object_get(grant, "storage-credentials");
    json_t *best = NULL;
    ptrdiff_t longest = -1;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        ptrdiff_t length = match_prefix(sn_json_string(entry, "prefix", ""), path);
        if (length > longest) {
            best = entry;
            longest = length;
        }
    }
    *prefix_bytes = (size_t)SN_MAX(longest, 0);
    return best;
}

static void overlay(json_t *properties, json_t *config)
{
    /* These qualify the keys that vended ones replace. */
    static const char *const stale[] = {"s3.session-token", "s3.session-token-expires-at-ms",
                                        "s3.role-arn", "client.role-arn", "client.assume-role.arn"};
    for (size_t i = 0; json_object_get(config, "s3.access-key-id") && i < SN_COUNT_OF(stale); i++)
        json_object_del(properties, stale[i]);
    json_object_update(properties, config);
}

static json_t *properties_for(const router *self, const json_t *grant, const char *path)
{
    size_t prefix_bytes;
    json_t *merged = json_object();
    json_object_update(merged, self->properties);
    overlay(merged, json_object_get(grant, "config"));
    overlay(merged, json_object_get(best_entry(grant, path, &prefix_bytes), "config"));
    return merged;
}

static sn_status reload_properties(void *context, json_t **out, sn_error *err)
{
    const route *self = context;
    sn_storage_vendor *vendor = self->owner->vendor;
    json_t *grant = NULL;
    SN_TRY(sn_context(err, vendor->refresh(vendor, &grant, err), "renewing vended credentials"));
    *out = properties_for(self->owner, grant, self->sample_path);
    json_decref(grant);
    return SN_OK;
}

static void route_free(route *self)
{
    if (!self)
        return;
    sn_storage_close(self->storage);
    free(self->sample_path);
    free(self);
}

static sn_status route_open(const router *self, const scheme *kind, sn_slice name, const char *path,
                            route **out, sn_error *err)
{
    route *opened = SN_NEW(route);
    *opened = (route){.owner = self, .sample_path = sn_strdup(path)};
    char *bucket_name = sn_strndup(name.data, name.size);
    json_t *properties = properties_for(self, self->grant, path);
    sn_reloader reloader = {reload_properties, opened};
    sn_bucket_config config = {self->env, bucket_name, properties,
                               self->vendor && self->vendor->refresh ? &reloader : NULL,
                               self->vendor};
    sn_bucket *bucket;
    sn_status status = kind->open(&config, &bucket, err);
    json_decref(properties);
    free(bucket_name);
    if (status == SN_OK) {
        opened->storage = sn_object_store_new(bucket);
        *out = opened;
    } else {
        route_free(opened);
    }
    return sn_context(err, status, "%s", path);
}

/* The name goes into URLs as it is. The message quotes no more, as Hadoop allowed keys there. */
static sn_status check_bucket_name(const scheme *kind, sn_slice name, sn_error *err)
{
    const char *punctuation = kind->open == sn_adls_open ? "-._@$" : "-._";
    bool valid = name.size > 0 && name.data[0] != '.';
    for (size_t i = 0; i < name.size; i++)
        valid = valid && (isalnum(name.data[i]) || strchr(punctuation, name.data[i]));
    if (!valid)
        return sn_fail(err, SN_INVALID,
                       "a path starts with %s:// but no valid bucket name follows; endpoints and "
                       "credentials belong in properties",
                       kind->name);
    return SN_OK;
}

static sn_status pick(sn_storage *base, const char *path, sn_storage **out, sn_error *err)
{
    router *self = (router *)base;
    size_t length = scheme_length(path);
    *out = self->local;
    if (length == 0 || strncasecmp(path, "file:", strlen("file:")) == 0)
        return SN_OK;
    const char *rest;
    const scheme *kind = find_scheme(path, &rest);
    if (!kind)
        return sn_fail(err, SN_UNSUPPORTED,
                       "%s is on a storage that is not supported; those that are: local files, "
                       "S3, GCS and ADLS",
                       sn_redact_url(path).text);
    sn_slice name = sn_slice_of(rest, strcspn(rest, "/"));
    SN_TRY(check_bucket_name(kind, name, err));

    size_t prefix_bytes;
    best_entry(self->grant, path, &prefix_bytes);
    sn_slice key = sn_slice_of(path, (size_t)(rest - path) + SN_MAX(name.size, prefix_bytes));
    pthread_mutex_lock(&self->lock);
    sn_map_entry *entry = sn_map_put(&self->routes, key, NULL);
    route *found = entry->value;
    sn_status status = found ? SN_OK : route_open(self, kind, name, path, &found, err);
    entry->value = found;
    pthread_mutex_unlock(&self->lock);
    if (found)
        *out = found->storage;
    return status;
}

static sn_status router_open(sn_storage *base, const char *path, sn_input **out, sn_error *err)
{
    *out = NULL;
    sn_storage *target;
    SN_TRY(pick(base, path, &target, err));
    return target->ops->open(target, path, out, err);
}

static sn_status router_read_all(sn_storage *base, const char *path, sn_buffer *out, sn_error *err)
{
    sn_storage *target;
    SN_TRY(pick(base, path, &target, err));
    return target->ops->read_all(target, path, out, err);
}

static sn_status router_create(sn_storage *base, const char *path, sn_output **out, sn_error *err)
{
    *out = NULL;
    sn_storage *target;
    SN_TRY(pick(base, path, &target, err));
    return target->ops->create(target, path, out, err);
}

static sn_status router_stat(sn_storage *base, const char *path, sn_file_info *out, sn_error *err)
{
    sn_storage *target;
    SN_TRY(pick(base, path, &target, err));
    return target->ops->stat(target, path, out, err);
}

static sn_status router_list(sn_storage *base, const char *prefix, sn_list_fn visit, void *context,
                             sn_error *err)
{
    sn_storage *target;
    SN_TRY(pick(base, prefix, &target, err));
    return target->ops->list(target, prefix, visit, context, err);
}

/* Removes the paths from `first` on that have its target, and clears their targets. */
static sn_status remove_group(sn_storage **targets, size_t first, const char *const *paths,
                              size_t count, bool *removed, sn_error *err)
{
    sn_storage *target = targets[first];
    SN_VEC(const char *) group = {0};
    for (size_t i = first; i < count; i++)
        if (targets[i] == target)
            SN_VEC_PUSH(&group, paths[i]);
    bool *results = sn_calloc(group.count, sizeof *results);
    sn_status status = target->ops->remove(target, group.items, group.count, results, err);
    for (size_t i = first, next = 0; i < count; i++) {
        if (targets[i] == target) {
            removed[i] = results[next++];
            targets[i] = NULL;
        }
    }
    free(results);
    SN_VEC_CLEAR(&group);
    return status;
}

static sn_status router_remove(sn_storage *base, const char *const *paths, size_t count,
                               bool *removed, sn_error *err)
{
    sn_storage **targets = sn_calloc(count, sizeof(sn_storage *));
    sn_status first = SN_OK;
    sn_error later;
    for (size_t i = 0; i < count; i++) {
        removed[i] = false;
        sn_status status = pick(base, paths[i], &targets[i], first == SN_OK ? err : &later);
        if (status != SN_OK)
            targets[i] = NULL;
        if (first == SN_OK)
            first = status;
    }
    for (size_t i = 0; i < count; i++) {
        if (!targets[i])
            continue;
        sn_status status =
            remove_group(targets, i, paths, count, removed, first == SN_OK ? err : &later);
        if (first == SN_OK)
            first = status;
    }
    free((void *)targets);
    return first;
}

static size_t router_concurrency(sn_storage *base, const char *path)
{
    sn_storage *target;
    sn_error ignored; /* Using the path reports it. */
    return pick(base, path, &target, &ignored) == SN_OK ? target->ops->concurrency(target, path)
                                                        : 1;
}

static sn_status router_list_uploads(sn_storage *base, const char *prefix, sn_upload_fn visit,
                                     void *context, sn_error *err)
{
    sn_storage *target;
    SN_TRY(pick(base, prefix, &target, err));
    return sn_storage_list_uploads(target, prefix, visit, context, err);
}

static sn_status router_abort_upload(sn_storage *base, const sn_upload_info *upload, sn_error *err)
{
    sn_storage *target;
    SN_TRY(pick(base, upload->path, &target, err));
    return sn_storage_abort_upload(target, upload, err);
}

static sn_status router_is_versioned(sn_storage *base, const char *path, bool *out, sn_error *err)
{
    sn_storage *target;
    SN_TRY(pick(base, path, &target, err));
    return sn_storage_is_versioned(target, path, out, err);
}

static void router_close(sn_storage *base)
{
    router *self = (router *)base;
    for (size_t i = 0; i < self->routes.count; i++)
        route_free(self->routes.entries[i].value);
    sn_map_clear(&self->routes);
    sn_storage_close(self->local);
    if (self->vendor)
        self->vendor->close(self->vendor);
    json_decref(self->grant);
    json_decref(self->properties);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

sn_status sn_storage_open_vended(const sn_env *env, const json_t *properties, const json_t *grant,
                                 sn_storage_vendor *vendor, sn_storage **out, sn_error *err)
{
    static const sn_storage_ops ops = {
        .open = router_open,
        .read_all = router_read_all,
        .create = router_create,
        .stat = router_stat,
        .list = router_list,
        .remove = router_remove,
        .concurrency = router_concurrency,
        .close = router_close,
        .list_uploads = router_list_uploads,
        .abort_upload = router_abort_upload,
        .is_versioned = router_is_versioned,
    };
    router *self = SN_NEW(router);
    self->base.ops = &ops;
    self->env = env;
    self->properties = json_deep_copy(properties);
    self->vendor = vendor;
    self->local = sn_local_storage_new(env);
    pthread_mutex_init(&self->lock, NULL);
    /* Not the whole grant, which may hold all of the table's metadata. */
    self->grant = json_pack("{s:o*, s:o*}", "config",
                            json_deep_copy(json_object_get(grant, "config")), "storage-credentials",
                            json_deep_copy(json_object_get(grant, "storage-credentials")));

    *out = &self->base;
    if (!properties || json_is_object(properties))
        return SN_OK;
    router_close(*out);
    *out = NULL;
    return sn_fail(err, SN_INVALID, "a storage's properties must be names with values");
}

sn_status sn_storage_open(const sn_env *env, const json_t *properties, sn_storage **out,
                          sn_error *err)
{
    return sn_storage_open_vended(env, properties, NULL, NULL, out, err);
}
