/*
 * catalog/catalog.h: where tables are found and changes to them are committed.
 *
 * Everything but sn_catalog_close may be called from several threads. A refusal is SN_DENIED,
 * never SN_NOT_FOUND, and no message holds a credential.
 */
#ifndef SN_CATALOG_CATALOG_H
#define SN_CATALOG_CATALOG_H

#include "catalog/table_id.h"
#include "iceberg/metadata.h"
#include "storage/storage.h"

typedef struct sn_catalog sn_catalog;

/* One version of a table. Immutable. Free it before closing its catalog. */
typedef struct sn_table {
    sn_table_id id;
    sn_metadata *metadata;
    char *metadata_location;
    /* For this table's files, with any credentials that the catalog vends. Valid while the table
     * is: another version of the table may have another. */
    sn_storage *storage;
    bool access_is_vended; /* The catalog supplies credentials or signatures for the files. */

    /* Private. What a REST catalog said about reaching this table; if set, `storage` is its own. */
    json_t *grant;
} sn_table;

/* How a catalog differs from others. Each text is NULL, or the reason as a receipt gives it. */
typedef struct sn_catalog_traits {
    /* Files that a commit ever referenced must not be deleted, nor orphans sought. */
    const char *no_file_deletion;
    /* We must not make tags or branches of our own. */
    const char *no_helper_refs;
    /* The service compacts tables itself unless told not to, and so competes with us. */
    const char *self_maintaining;
    /*
     * It keeps names in lower case and finds them in any. Policies, leases and records go by the
     * name, so we lower it first: a table must have only one.
     */
    bool lower_case_names;
} sn_catalog_traits;

/* Every entry is required. The functions below give the contracts. */
typedef struct sn_catalog_ops {
    sn_status (*list_namespaces)(sn_catalog *self, const sn_namespace *parent, sn_namespaces *out,
                                 sn_error *err);
    sn_status (*list_tables)(sn_catalog *self, const sn_namespace *parent, sn_table_ids *out,
                             sn_error *err);
    sn_status (*load_table)(sn_catalog *self, const sn_table_id *id, const char *known_location,
                            sn_table **out, sn_error *err);
    sn_status (*commit)(sn_catalog *self, const sn_table *base, const json_t *change,
                        sn_table **out, sn_error *err);
    void (*close)(sn_catalog *self);
} sn_catalog_ops;

/* A backend embeds this as its first member. Callers may read the members. */
struct sn_catalog {
    const sn_catalog_ops *ops;
    const char *type; /* "sql", "rest", "hive" or "glue". */
    const char *name;
    const char *endpoint; /* Where it is, without credentials. With `name`, it identifies it. */
    sn_catalog_traits traits;
    const char *arn; /* If IAM guards it: Glue's up to the account, or a table bucket's. Or NULL. */
};

/*
 * `properties` are strings under PyIceberg's names (see catalog/config.h), and are copied. `name`
 * is NULL if the user gave none. `env` must outlive the catalog. SN_INVALID for bad properties.
 */
SN_MUST_USE sn_status sn_catalog_open(const sn_env *env, const char *name, const json_t *properties,
                                      sn_catalog **out, sn_error *err);

/* Identifies the catalog in the state store. The caller frees it. */
char *sn_catalog_source(const sn_catalog *catalog);

/* The type of catalog that the URI's scheme implies, or NULL. */
const char *sn_catalog_type_for_uri(const char *uri);

/* Appends the namespaces directly below `parent`, each with all its levels, in no set order. */
SN_MUST_USE sn_status sn_catalog_list_namespaces(sn_catalog *catalog, const sn_namespace *parent,
                                                 sn_namespaces *out, sn_error *err);

/*
 * Appends the Iceberg tables directly in `parent`, in no set order, reading no metadata file.
 * SN_NOT_FOUND if the namespace does not exist.
 */
SN_MUST_USE sn_status sn_catalog_list_tables(sn_catalog *catalog, const sn_namespace *parent,
                                             sn_table_ids *out, sn_error *err);

/* The current version, with all snapshots. SN_NOT_FOUND only if the table does not exist. */
SN_MUST_USE sn_status sn_catalog_load_table(sn_catalog *catalog, const sn_table_id *id,
                                            sn_table **out, sn_error *err);

/*
 * Likewise, but succeeds with `*out` NULL, after one request and no read from storage, if the
 * table's metadata location is still `known_location`.
 */
SN_MUST_USE sn_status sn_catalog_load_if_changed(sn_catalog *catalog, const sn_table_id *id,
                                                 const char *known_location, sn_table **out,
                                                 sn_error *err);

/*
 * Applies `change`, an object with the REST protocol's "requirements" and "updates", atomically.
 * It is sent once: retrying is the caller's business.
 *
 *   SN_OK              It was applied.
 *   SN_CONFLICT        It was not, because the table has moved on from `base` or is busy. A
 *                      catalog may say so even though the requirements still hold.
 *   SN_COMMIT_UNKNOWN  It may have been applied, or may yet be.
 *   anything else      It was not applied.
 *
 * `out` may be NULL. After SN_OK `*out` is the new version, or NULL if that could not be read.
 */
SN_MUST_USE sn_status sn_catalog_commit(sn_catalog *catalog, const sn_table *base,
                                        const json_t *change, sn_table **out, sn_error *err);

/* These accept NULL. */
void sn_table_free(sn_table *table);
void sn_catalog_close(sn_catalog *catalog);

#endif
