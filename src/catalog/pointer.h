/* catalog/pointer.h: loading and committing for catalogs that store only a metadata file's path. */
#ifndef SN_CATALOG_POINTER_H
#define SN_CATALOG_POINTER_H

#include "catalog/backend.h"

typedef struct sn_pointer_catalog sn_pointer_catalog;

/* A backend embeds this as its first member, and sets all down to `swap`. */
struct sn_pointer_catalog {
    sn_catalog base;
    const sn_env *env;

    /* The caller frees `*location`. SN_NOT_FOUND if there is no such Iceberg table. */
    sn_status (*locate)(sn_pointer_catalog *self, const sn_table_id *id, char **location,
                        sn_error *err);

    /* Points the table at `next` if, atomically, it points at `base`. Outcomes as for a commit. */
    sn_status (*swap)(sn_pointer_catalog *self, const sn_table *base, const sn_metadata *next,
                      sn_error *err);

    sn_storage *storage; /* Shared by all tables. */
};

/* These two are entries for the backend's sn_catalog_ops. */
SN_MUST_USE sn_status sn_pointer_load_table(sn_catalog *catalog, const sn_table_id *id,
                                            const char *known_location, sn_table **out,
                                            sn_error *err);
SN_MUST_USE sn_status sn_pointer_commit(sn_catalog *catalog, const sn_table *base,
                                        const json_t *change, sn_table **out, sn_error *err);

/* NULL if the catalog is of another kind. */
sn_pointer_catalog *sn_pointer_catalog_of(sn_catalog *catalog);

/* SN_CONFLICT unless the pointer, now at `location`, is still at `base`. */
SN_MUST_USE sn_status sn_pointer_check(const sn_table *base, const char *location, sn_error *err);

#endif
