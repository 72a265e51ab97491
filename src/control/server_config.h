/* control/server_config.h: the `server` section of sinter.yaml. Strings borrow from the file. */
#ifndef SN_CONTROL_SERVER_CONFIG_H
#define SN_CONTROL_SERVER_CONFIG_H

#include "codec/yaml.h"

typedef struct sn_oidc_config {
    const char *issuer; /* NULL if there is no such sign-in. */
    const char *client_id;
    const char *client_secret; /* At most one of these three is set. */
    const char *client_secret_env;
    const char *client_secret_file;
    const char *scopes;
    const char *groups_claim;
    const char *label;
    const char *ca_file;
    const char *default_role; /* NULL refuses whoever is in no listed group. */
    const json_t *roles;      /* From a role's name to a list of groups. */
} sn_oidc_config;

typedef struct sn_server_config {
    const char *listen;
    const char *public_url;
    const json_t *allowed_hosts;   /* A list of text, or NULL. */
    const json_t *trusted_proxies; /* Likewise. */
    const char *tls_cert_file;
    const char *tls_key_file;
    int64_t max_connections;
    int64_t max_connections_per_address; /* 0 is no limit. */
    int64_t header_timeout_ms;
    int64_t body_timeout_ms;
    int64_t requests_per_second;
    int64_t session_lifetime_ms;
    int64_t audit_retention_ms;
    sn_oidc_config oidc;
} sn_server_config;

/* `config` may be NULL, which gives the defaults. Opens no file. */
SN_MUST_USE sn_status sn_server_config_load(const sn_yaml *config, sn_server_config *out,
                                            sn_error *err);

typedef struct sn_listen_address {
    char host[256]; /* Without brackets. */
    uint16_t port;
} sn_listen_address;

/* HOST:PORT, or [IPV6]:PORT. */
SN_MUST_USE sn_status sn_listen_address_parse(const char *text, sn_listen_address *out,
                                              sn_error *err);

/* Whether it is https://, or http:// to this machine. */
bool sn_url_is_private_channel(const char *url);

#endif
