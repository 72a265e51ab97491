#include "net/postgresql_settings.h"

#include "base/text.h"
#include "net/url.h"

void sn_pg_settings_add(sn_pg_settings *settings, const char *keyword, char *value)
{
    SN_VEC_PUSH(&settings->keywords, sn_strdup(keyword));
    SN_VEC_PUSH(&settings->values, value);
}

static char *decoded(const void *text, size_t size_bytes)
{
    sn_text result = {0};
    sn_url_decode(&result, sn_slice_of(text, size_bytes), false);
    return sn_text_take(&result);
}

static void add_query_settings(sn_pg_settings *settings, sn_slice query)
{
    sn_slice raw_key, raw_value;
    bool wants_tls = false, has_mode = false;
    while (sn_url_next_param(&query, &raw_key, &raw_value)) {
        char *key = decoded(raw_key.data, raw_key.size);
        char *value = decoded(raw_value.data, raw_value.size);
        /* The first three are JDBC's spellings. */
        if (strcmp(key, "currentSchema") == 0)
            sn_pg_settings_add(settings, "options", sn_strf("-csearch_path=%s", value));
        else if (strcmp(key, "ApplicationName") == 0)
            sn_pg_settings_add(settings, "application_name", sn_strdup(value));
        else if (strcmp(key, "ssl") == 0)
            wants_tls = strcmp(value, "false") != 0;
        else
            sn_pg_settings_add(settings, key, sn_strdup(value));
        has_mode = has_mode || strcmp(key, "sslmode") == 0;
        free(key);
        free(value);
    }
    /* As in JDBC, `ssl` verifies the server, and gives way to `sslmode`. */
    if (wants_tls && !has_mode)
        sn_pg_settings_add(settings, "sslmode", sn_strdup("verify-full"));
}

/*
 * The user and password are split off here, not by libpq, which would take a bare `/` or `@` in a
 * password for the start of the host and then quote the rest in its error.
 */
void sn_pg_settings_add_address(sn_pg_settings *settings, const char *address)
{
    const char *query = strchr(address, '?');
    while (query && query[1 + strcspn(query + 1, "=@?")] != '=')
        query = strchr(query + 1, '?');
    const char *end = query ? query : address + strlen(address);
    const char *at = memrchr(address, '@', (size_t)(end - address));
    const char *host = at ? at + 1 : address;
    sn_pg_settings_add(settings, "dbname", sn_strf("postgresql://%.*s", (int)(end - host), host));
    if (at) {
        const char *colon = memchr(address, ':', (size_t)(at - address));
        sn_pg_settings_add(settings, "user",
                           decoded(address, (size_t)((colon ? colon : at) - address)));
        if (colon)
            sn_pg_settings_add(settings, "password", decoded(colon + 1, (size_t)(at - colon - 1)));
    }
    if (query)
        add_query_settings(settings, sn_slice_str(query + 1));
}

void sn_pg_settings_clear(sn_pg_settings *settings)
{
    sn_strings_clear(&settings->keywords);
    sn_strings_clear(&settings->values);
}
