/*
 * storage/bucket.h: what S3, GCS and Azure each supply, for object_store.c and upload.c to make a
 * storage of. Private to storage. Keys are opaque bytes.
 */
#ifndef SN_STORAGE_BUCKET_H
#define SN_STORAGE_BUCKET_H

#include "base/arena.h"
#include "base/text.h"
#include "net/credential_cache.h"
#include "storage/exchange.h"
#include "storage/storage.h"

#define SN_BUCKET_MAX_BATCH_KEYS 1000

typedef struct sn_bucket sn_bucket;

typedef struct sn_bucket_config {
    const sn_env *env;
    const char *name; /* A path's authority, of characters that are safe in a URL. */
    const json_t *properties;
    const sn_reloader *reloader; /* This and the next are NULL unless a catalog vends. */
    struct sn_storage_vendor *vendor;
} sn_bucket_config;

typedef struct sn_upload {
    const char *key;
    char *id;      /* Owned. Set by `begin`. */
    uint32_t crc;  /* For a service that takes parts in order, and a checksum of them all. */
    bool in_doubt; /* An attempt to publish the object may have succeeded unheard. */
} sn_upload;

typedef struct sn_part {
    size_t number; /* From 1. */
    int64_t offset;
    sn_slice bytes; /* Never empty. */
    bool is_last;
} sn_part;

/* One page of objects, or of uploads. Everything in it lives in the arena. */
typedef struct sn_page {
    sn_arena arena;
    SN_VEC(sn_file_info) files;     /* `path` is the key. */
    SN_VEC(sn_upload_info) uploads; /* Likewise. */
    const char *next;               /* Encoded parameters that select the next page, or NULL. */
} sn_page;

typedef enum sn_removal {
    SN_REMOVAL_OPEN, /* To be tried by itself. */
    SN_REMOVAL_DONE,
    SN_REMOVAL_REFUSED,
} sn_removal;

/* All but `close` may be called from several threads. Messages need not name the key. */
typedef struct sn_bucket_ops {
    /* Sends a GET whose method, range and destination are set. */
    sn_status (*get)(sn_bucket *self, const char *key, sn_exchange *call, sn_error *err);
    sn_status (*stat)(sn_bucket *self, const char *key, sn_file_info *out, sn_error *err);

    /* `cursor` is the previous page's `next`, or NULL. */
    sn_status (*list)(sn_bucket *self, const char *prefix, const char *cursor, sn_page *out,
                      sn_error *err);
    sn_status (*remove)(sn_bucket *self, const char *key, sn_error *err);

    /* An object is written either by `put` or by the three after it. Neither way overwrites. */
    sn_status (*put)(sn_bucket *self, sn_upload *upload, sn_slice bytes, sn_error *err);
    sn_status (*begin)(sn_bucket *self, sn_upload *upload, sn_error *err);
    /* Appends to `receipt` what `complete` must say about this part. */
    sn_status (*put_part)(sn_bucket *self, sn_upload *upload, const sn_part *part, sn_text *receipt,
                          sn_error *err);
    /* Gets the receipts in order. NULL if parts go one at a time and the last one publishes. */
    sn_status (*complete)(sn_bucket *self, sn_upload *upload, const char *receipts, sn_error *err);

    sn_status (*is_versioned)(sn_bucket *self, const char *key, bool *out, sn_error *err);
    void (*close)(sn_bucket *self);

    /* The rest may be NULL. */
    sn_status (*abort)(sn_bucket *self, const char *key, const char *upload_id, sn_error *err);
    sn_status (*list_uploads)(sn_bucket *self, const char *prefix, const char *cursor, sn_page *out,
                              sn_error *err);
    /* `results` start as open. Fails, naming a key, if it sets any to refused. */
    sn_status (*remove_batch)(sn_bucket *self, const char *const *keys, size_t count,
                              sn_removal *results, sn_error *err);
} sn_bucket_ops;

/* A service embeds this as its first member. */
struct sn_bucket {
    const sn_bucket_ops *ops;
    const sn_env *env;
    sn_http *http;
    char *name;
    size_t part_bytes;
    size_t concurrency;
};

/* Sets up all but `ops` from the properties of `service`. Clear it even if this fails. */
SN_MUST_USE sn_status sn_bucket_init(sn_bucket *bucket, const sn_bucket_config *config,
                                     const char *service, const char *part_size_key,
                                     int64_t min_part_bytes, sn_error *err);
void sn_bucket_clear(sn_bucket *bucket);

/* Ends an open function: hands the bucket over, or closes it if `status` is a failure. */
SN_MUST_USE sn_status sn_bucket_opened(sn_bucket *bucket, sn_status status, sn_bucket **out);

/* As sn_http_fail, adding `advice` to a refusal. `absent`: the service says that it is not there.
 */
SN_MUST_USE sn_status sn_bucket_fail(sn_error *err, const char *url, const sn_http_reply *reply,
                                     const char *detail, bool absent, const char *advice);

/* Reads a size from a header or listing. `text` may be NULL. */
SN_MUST_USE sn_status sn_bucket_parse_size(const char *text, int64_t *size_bytes, sn_error *err);

/* Fills in the size and time from the reply to a HEAD. */
SN_MUST_USE sn_status sn_bucket_describe(const sn_http_reply *reply, sn_file_info *out,
                                         sn_error *err);

/* Checksums as the services take them, in base64. */
typedef struct sn_checksum {
    char text[32];
} sn_checksum;

sn_checksum sn_checksum_md5(sn_slice bytes);
sn_checksum sn_checksum_crc32c(uint32_t crc);

/* A listed key in the page's arena. NULL if it decodes to something that no path can hold. */
const char *sn_page_decode_key(sn_page *page, const char *encoded, bool plus_is_space);

/* Sets `next`, or adds to it. */
void sn_page_add_cursor(sn_page *page, const char *name, const char *value);

/* The services. None makes a request yet. */
typedef sn_status sn_bucket_open_fn(const sn_bucket_config *config, sn_bucket **out, sn_error *err);
SN_MUST_USE sn_bucket_open_fn sn_s3_open, sn_gcs_open, sn_adls_open;

/* A storage for the paths SCHEME://NAME/KEY of one bucket, which it comes to own. */
sn_storage *sn_object_store_new(sn_bucket *bucket);

/* Reads exactly `size_bytes`, at least one. */
SN_MUST_USE sn_status sn_bucket_read(sn_bucket *bucket, const char *key, int64_t offset,
                                     size_t size_bytes, void *out, sn_error *err);

/* `key` points into `path`. */
sn_output *sn_upload_new(sn_bucket *bucket, const char *path, const char *key);

#endif
