#include "control/server_config.h"

#include "base/text.h"
#include "base/units.h"
#include "codec/yaml_fields.h"
#include "net/url.h"

#include <arpa/inet.h>

#define ROLE_NAMES SN_NAMES("viewer", "operator", "admin")

sn_status sn_listen_address_parse(const char *text, sn_listen_address *out, sn_error *err)
{
    const char *colon = strrchr(text, ':');
    int64_t port;
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (!length || length >= sizeof out->host || (!bracketed && strcspn(text, ":/") < length) ||
        sn_parse_int(colon + 1, &port, err) != SN_OK || port < 0 || port > UINT16_MAX)
        return sn_fail(err, SN_INVALID,
                       "expected HOST:PORT, such as 127.0.0.1:8420, 0.0.0.0:8420 or [::1]:8420");
    snprintf(out->host, sizeof out->host, "%.*s", (int)length - 2 * bracketed, text + bracketed);
    out->port = (uint16_t)port;
    return SN_OK;
}

bool sn_url_is_private_channel(const char *url)
{
    static const char *const local[] = {"http://localhost", "http://127.0.0.1", "http://[::1]"};
    if (strchr(url, '@'))
        return false;
    for (size_t i = 0; i < SN_COUNT_OF(local); i++)
        if (sn_starts_with(url, local[i]) && strchr(":/", url[strlen(local[i])]))
            return true;
    return sn_starts_with(url, "https://");
}

static sn_status read_list(const sn_yaml *yaml, const json_t *mapping, const char *key,
                           const json_t **out, sn_error *err)
{
    const json_t *list = json_object_get(mapping, key);
    bool valid = json_is_array(list) || sn_yaml_is_null(list);
    for (size_t i = 0; i < json_array_size(list); i++)
        valid &= json_string_length(json_array_get(list, i)) > 0;
    *out = json_is_array(list) ? list : NULL;
    return valid ? SN_OK : sn_yaml_fail(yaml, mapping, key, err, "%s takes a list: [a, b]", key);
}

static sn_status read_roles(const sn_yaml *yaml, json_t *section, sn_oidc_config *out,
                            sn_error *err)
{
    const char *const *names = ROLE_NAMES;
    const json_t *groups;
    json_t *roles;
    int fallback = -1;
    SN_TRY(sn_yaml_mapping(yaml, section, "roles", &roles, err));
    SN_TRY(sn_yaml_check_keys(yaml, roles, SN_NAMES("viewer", "operator", "admin", "ingest"), err));
    for (void *at = json_object_iter(roles); at; at = json_object_iter_next(roles, at))
        SN_TRY(read_list(yaml, roles, json_object_iter_key(at), &groups, err));
    SN_TRY(sn_yaml_choice(yaml, section, "default_role", names, &fallback, err));
    out->roles = roles;
    out->default_role = fallback < 0 ? NULL : names[fallback];
    if (!json_object_size(roles) && !out->default_role)
        return sn_yaml_fail(yaml, section, NULL, err,
                            "nobody could sign in: give `roles`, or a `default_role`");
    return SN_OK;
}

static sn_status read_oidc(const sn_yaml *yaml, json_t *section, sn_oidc_config *out, sn_error *err)
{
    *out = (sn_oidc_config){
        .scopes = "openid profile email", .groups_claim = "groups", .label = "single sign-on"};
    SN_TRY(sn_yaml_check_keys(yaml, section,
                              SN_NAMES("issuer", "client_id", "client_secret", "client_secret_env",
                                       "client_secret_file", "scopes", "groups_claim", "label",
                                       "ca_file", "roles", "default_role"),
                              err));
    SN_TRY(sn_yaml_text(yaml, section, "issuer", &out->issuer, err));
    SN_TRY(sn_yaml_text(yaml, section, "client_id", &out->client_id, err));
    SN_TRY(sn_yaml_text(yaml, section, "client_secret", &out->client_secret, err));
    SN_TRY(sn_yaml_text(yaml, section, "client_secret_env", &out->client_secret_env, err));
    SN_TRY(sn_yaml_text(yaml, section, "client_secret_file", &out->client_secret_file, err));
    SN_TRY(sn_yaml_text(yaml, section, "scopes", &out->scopes, err));
    SN_TRY(sn_yaml_text(yaml, section, "groups_claim", &out->groups_claim, err));
    SN_TRY(sn_yaml_text(yaml, section, "label", &out->label, err));
    SN_TRY(sn_yaml_text(yaml, section, "ca_file", &out->ca_file, err));
    if (!out->issuer || !out->client_id)
        return sn_yaml_fail(yaml, section, NULL, err, "oidc needs an `issuer` and a `client_id`");
    if (!sn_url_is_private_channel(out->issuer))
        return sn_yaml_fail(yaml, section, "issuer", err,
                            "the issuer must be an https:// URL, unless it is on loopback");
    if (!!out->client_secret + !!out->client_secret_env + !!out->client_secret_file > 1)
        return sn_yaml_fail(yaml, section, NULL, err,
                            "give only one of client_secret, client_secret_env and "
                            "client_secret_file");
    if (!strstr(out->scopes, "openid"))
        return sn_yaml_fail(yaml, section, "scopes", err, "the scopes must include openid");
    return read_roles(yaml, section, out, err);
}

static bool is_origin(const char *text)
{
    sn_url url = sn_url_split(text);
    return (sn_starts_with(text, "http://") || sn_starts_with(text, "https://")) && url.host.size &&
           url.path.size <= 1 && !strpbrk(text, "@?# ");
}

static sn_status read_addresses(const sn_yaml *yaml, json_t *section, sn_server_config *out,
                                sn_error *err)
{
    sn_listen_address address;
    SN_TRY(sn_yaml_text(yaml, section, "listen", &out->listen, err));
    if (sn_listen_address_parse(out->listen, &address, err) != SN_OK)
        return sn_yaml_fail(yaml, section, "listen", err, "%s", err->message);
    SN_TRY(sn_yaml_text(yaml, section, "public_url", &out->public_url, err));
    if (out->public_url && !is_origin(out->public_url))
        return sn_yaml_fail(yaml, section, "public_url", err,
                            "expected a URL without a path, such as https://sinter.example.com");
    SN_TRY(read_list(yaml, section, "allowed_hosts", &out->allowed_hosts, err));
    SN_TRY(read_list(yaml, section, "trusted_proxies", &out->trusted_proxies, err));
    for (size_t i = 0; i < json_array_size(out->trusted_proxies); i++) {
        const char *proxy = json_string_value(json_array_get(out->trusted_proxies, i));
        struct in6_addr parsed;
        if (inet_pton(AF_INET, proxy, &parsed) != 1 && inet_pton(AF_INET6, proxy, &parsed) != 1)
            return sn_yaml_fail(yaml, section, "trusted_proxies", err, "expected IP addresses");
    }
    return SN_OK;
}

static sn_status read_tls(const sn_yaml *yaml, json_t *section, sn_server_config *out,
                          sn_error *err)
{
    json_t *tls;
    SN_TRY(sn_yaml_mapping(yaml, section, "tls", &tls, err));
    SN_TRY(sn_yaml_check_keys(yaml, tls, SN_NAMES("cert_file", "key_file"), err));
    SN_TRY(sn_yaml_text(yaml, tls, "cert_file", &out->tls_cert_file, err));
    SN_TRY(sn_yaml_text(yaml, tls, "key_file", &out->tls_key_file, err));
    if (!out->tls_cert_file != !out->tls_key_file)
        return sn_yaml_fail(yaml, section, "tls", err, "tls needs both cert_file and key_file");
    return SN_OK;
}

static sn_status read_connection_limits(const sn_yaml *yaml, json_t *section, sn_server_config *out,
                                        sn_error *err)
{
    SN_TRY(sn_yaml_int(yaml, section, "max_connections", 1, 10000, &out->max_connections, err));
    /* Most of them, because an address may be a proxy that nobody has told us of. */
    if (!json_array_size(out->trusted_proxies))
        out->max_connections_per_address = out->max_connections - out->max_connections / 4;
    SN_TRY(sn_yaml_int(yaml, section, "max_connections_per_address", 0, 10000,
                       &out->max_connections_per_address, err));
    SN_TRY(sn_yaml_duration(yaml, section, "header_timeout", SN_SECOND_MS, &out->header_timeout_ms,
                            err));
    if (out->header_timeout_ms > SN_DAY_MS)
        return sn_yaml_fail(yaml, section, "header_timeout", err, "the most is a day");
    return sn_yaml_duration(yaml, section, "body_timeout", SN_SECOND_MS, &out->body_timeout_ms,
                            err);
}

sn_status sn_server_config_load(const sn_yaml *config, sn_server_config *out, sn_error *err)
{
    json_t *section, *oidc;
    *out = (sn_server_config){
        .listen = "127.0.0.1:8420",
        .max_connections = 512,
        .header_timeout_ms = 30 * SN_SECOND_MS,
        .body_timeout_ms = 5 * SN_MINUTE_MS,
        .requests_per_second = 1000,
        .session_lifetime_ms = 12 * SN_HOUR_MS,
        .audit_retention_ms = 400 * SN_DAY_MS,
    };
    SN_TRY(sn_yaml_mapping(config, config ? sn_yaml_root(config) : NULL, "server", &section, err));
    SN_TRY(sn_yaml_check_keys(config, section,
                              SN_NAMES("listen", "public_url", "allowed_hosts", "trusted_proxies",
                                       "tls", "max_connections", "max_connections_per_address",
                                       "header_timeout", "body_timeout", "requests_per_second",
                                       "session_lifetime", "audit_retention", "oidc"),
                              err));
    SN_TRY(read_addresses(config, section, out, err));
    SN_TRY(read_tls(config, section, out, err));
    SN_TRY(read_connection_limits(config, section, out, err));
    SN_TRY(sn_yaml_int(config, section, "requests_per_second", 1, 1000000,
                       &out->requests_per_second, err));
    SN_TRY(sn_yaml_duration(config, section, "session_lifetime", SN_SECOND_MS,
                            &out->session_lifetime_ms, err));
    if (out->session_lifetime_ms > 400 * SN_DAY_MS)
        return sn_yaml_fail(config, section, "session_lifetime", err,
                            "browsers keep a cookie for 400 days at most");
    SN_TRY(sn_yaml_duration(config, section, "audit_retention", SN_DAY_MS, &out->audit_retention_ms,
                            err));
    SN_TRY(sn_yaml_mapping(config, section, "oidc", &oidc, err));
    return oidc ? read_oidc(config, oidc, &out->oidc, err) : SN_OK;
}
