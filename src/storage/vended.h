/* storage/vended.h: a storage whose access comes from a REST catalog, table by table. */
#ifndef SN_STORAGE_VENDED_H
#define SN_STORAGE_VENDED_H

#include "net/http.h"
#include "storage/storage.h"

/*
 * A grant is what a catalog says about reaching a table's files, in the shape that its replies to
 * loading a table and to loading credentials share. Both members are optional; others are ignored.
 *
 *   {"config": {PROPERTIES}, "storage-credentials": [{"prefix": "s3://b/t", "config": {...}}]}
 *
 * A path gets the storage's properties, overlaid with `config`, overlaid with the entry that has
 * the longest prefix of the path.
 */

/* The catalog embeds this in its own struct. All but `close` may be called from several threads. */
typedef struct sn_storage_vendor {
    /*
     * Fetches a new grant, which the caller owns. Called shortly before credentials expire, and
     * when the store refuses them. It must not use the storage that calls it.
     */
    sn_status (*refresh)(struct sn_storage_vendor *self, json_t **grant, sn_error *err);

    /*
     * NULL unless the catalog signs S3 requests itself. Adds the signer's headers to `request` and
     * may replace its URL. Signers want the body only of a bulk delete (a POST to `?delete`).
     */
    sn_status (*sign)(struct sn_storage_vendor *self, const char *region, sn_http_request *request,
                      sn_error *err);

    void (*close)(struct sn_storage_vendor *self);
} sn_storage_vendor;

/*
 * Like sn_storage_open, and as cheap: it makes no request. `grant` is copied. The storage closes
 * `vendor`, also when this fails.
 */
SN_MUST_USE sn_status sn_storage_open_vended(const sn_env *env, const json_t *properties,
                                             const json_t *grant, sn_storage_vendor *vendor,
                                             sn_storage **out, sn_error *err);

#endif
