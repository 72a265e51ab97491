/* storage/storage.h: files and objects. Paths are opaque bytes: never decoded or normalised. */
#ifndef SN_STORAGE_STORAGE_H
#define SN_STORAGE_STORAGE_H

#include "base/buffer.h"
#include "base/env.h"
#include "base/json.h"

typedef struct sn_storage sn_storage;
typedef struct sn_input sn_input;
typedef struct sn_output sn_output;

typedef struct sn_file_info {
    const char *path;
    int64_t size_bytes;
    int64_t modified_ms; /* 0 if the store does not say. */
} sn_file_info;

/* `file` is valid during the call. A failure stops the listing and is returned. */
typedef sn_status (*sn_list_fn)(void *context, const sn_file_info *file, sn_error *err);

/* A multipart upload that was neither completed nor aborted. Its parts are billed. */
typedef struct sn_upload_info {
    const char *path;
    const char *id;
    int64_t started_ms; /* 0 if the store does not say. */
} sn_upload_info;

typedef sn_status (*sn_upload_fn)(void *context, const sn_upload_info *upload, sn_error *err);

/* An open file. Several threads may read at once. */
struct sn_input {
    /* Reads exactly `size_bytes`. SN_CORRUPT if the file ends first. */
    sn_status (*read_at)(sn_input *self, int64_t offset, size_t size_bytes, void *out,
                         sn_error *err);
    void (*close)(sn_input *self);
};

/* A file being written, front to back, by one thread at a time. */
struct sn_output {
    sn_status (*write)(sn_output *self, sn_slice bytes, sn_error *err);
    /* When this succeeds the file and its name survive a power cut. */
    sn_status (*finish)(sn_output *self, sn_error *err);
    /* Discards the file unless `finish` succeeded. */
    void (*close)(sn_output *self);
};

/* Entries down to `close` are required. All but `close` may be called from several threads. */
typedef struct sn_storage_ops {
    /* Makes no request, so a missing object may show only when it is read. */
    sn_status (*open)(sn_storage *self, const char *path, sn_input **out, sn_error *err);

    /* Replaces the contents of `out` with the whole file, in one request. */
    sn_status (*read_all)(sn_storage *self, const char *path, sn_buffer *out, sn_error *err);

    /* Callers choose unique names; a store refuses an existing one where it can. */
    sn_status (*create)(sn_storage *self, const char *path, sn_output **out, sn_error *err);

    /* SN_NOT_FOUND only when the store says so, never for a refusal. */
    sn_status (*stat)(sn_storage *self, const char *path, sn_file_info *out, sn_error *err);

    /*
     * Visits every file at any depth under `prefix`, which ends in '/', one at a time and in no
     * set order. Paths start with `prefix` as it was spelled. Links are not followed, and
     * directories and their markers are not files. A prefix with nothing under it is no error.
     */
    sn_status (*list)(sn_storage *self, const char *prefix, sn_list_fn visit, void *context,
                      sn_error *err);

    /*
     * Tries every path and sets `removed[i]` if it is gone, or was already. Fails, naming one, if
     * any remains. Operations do not call this themselves: see ops/discard.h.
     */
    sn_status (*remove)(sn_storage *self, const char *const *paths, size_t count, bool *removed,
                        sn_error *err);

    /* How many requests for paths like this one are worth having in flight; 1 for a local disk. */
    size_t (*concurrency)(sn_storage *self, const char *path);

    void (*close)(sn_storage *self);

    /* NULL in a store without the notion. Call these through the functions of the same name. */
    sn_status (*list_uploads)(sn_storage *self, const char *prefix, sn_upload_fn visit,
                              void *context, sn_error *err);
    sn_status (*abort_upload)(sn_storage *self, const sn_upload_info *upload, sn_error *err);
    sn_status (*is_versioned)(sn_storage *self, const char *path, bool *out, sn_error *err);
} sn_storage_ops;

/* A backend embeds this as its first member. */
struct sn_storage {
    const sn_storage_ops *ops;
};

/*
 * Opens a storage that picks the backend by each path's scheme, when first needed. `properties`
 * (PyIceberg's names; may be NULL) are copied. `env` must outlive the storage.
 */
SN_MUST_USE sn_status sn_storage_open(const sn_env *env, const json_t *properties, sn_storage **out,
                                      sn_error *err);

/* Creates, writes and finishes a small file. */
SN_MUST_USE sn_status sn_storage_write_all(sn_storage *storage, const char *path, sn_slice bytes,
                                           sn_error *err);

/*
 * Tries to read the file `path`, or to list it if it ends in '/'. SN_OK means readable, SN_DENIED
 * no access, and SN_NOT_FOUND that there is no such bucket or file, or nothing under the prefix.
 * Any other status leaves the question open.
 */
SN_MUST_USE sn_status sn_storage_probe(sn_storage *storage, const char *path, sn_error *err);

/* Visits the unfinished uploads under `prefix`, as `list` does files. Only S3 keeps any. */
SN_MUST_USE sn_status sn_storage_list_uploads(sn_storage *storage, const char *prefix,
                                              sn_upload_fn visit, void *context, sn_error *err);

/* Succeeds if the upload is gone, or was already. */
SN_MUST_USE sn_status sn_storage_abort_upload(sn_storage *storage, const sn_upload_info *upload,
                                              sn_error *err);

/*
 * Whether the bucket that holds `path` keeps what is deleted, so that deleting frees nothing.
 * Asking takes a right of its own: expect SN_DENIED from credentials that can do all else.
 */
SN_MUST_USE sn_status sn_storage_is_versioned(sn_storage *storage, const char *path, bool *out,
                                              sn_error *err);

/* These accept NULL. */
void sn_storage_close(sn_storage *storage);
void sn_input_close(sn_input *input);
void sn_output_close(sn_output *output);

#endif
