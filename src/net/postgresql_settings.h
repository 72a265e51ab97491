/* net/postgresql_settings.h: turns a database's URI into libpq's connection settings. */
#ifndef SN_NET_POSTGRESQL_SETTINGS_H
#define SN_NET_POSTGRESQL_SETTINGS_H

#include "base/alloc.h"

/* Zero-initialise it. Of two settings with one keyword, libpq uses the later. */
typedef struct sn_pg_settings {
    sn_strings keywords;
    sn_strings values;
} sn_pg_settings;

/* Takes `value`. Either may be NULL. */
void sn_pg_settings_add(sn_pg_settings *settings, const char *keyword, char *value);

/* `address` is what follows `://` in the URI. */
void sn_pg_settings_add_address(sn_pg_settings *settings, const char *address);

void sn_pg_settings_clear(sn_pg_settings *settings);

#endif
