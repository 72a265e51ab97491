/* engine/spark.h: the four ways to reach Spark, and what they share. See docs/spark.md. */
#ifndef SN_ENGINE_SPARK_H
#define SN_ENGINE_SPARK_H

#include "engine/engine.h"
#include "net/http.h"
#include "net/refusal.h"

/* Starts the name or tag of every job, so that any Sinter can tell its own from others. */
#define SN_SPARK_JOB_PREFIX "sinter-"

/* The procedure that goes before any that deletes files: see spark_render.c. */
#define SN_SPARK_TABLE_CHECK "ancestors_of"

extern const sn_engine_kind sn_engine_spark_connect;
extern const sn_engine_kind sn_engine_livy;
extern const sn_engine_kind sn_engine_emr;
extern const sn_engine_kind sn_engine_emr_serverless;

/* Each kind embeds this as its first member. */
typedef struct sn_spark {
    sn_engine engine;
    const sn_env *env;
    const json_t *settings;
    char *catalog; /* Spark's name for it. */
    json_t *conf;  /* Spark's settings for every statement: the user's, and those we rely on. */
    size_t max_statement_bytes;
    sn_http *http;
} sn_spark;

/*
 * `path` is the URI's, which may name the catalog. The other members are set; clear `self` even
 * after a failure.
 */
SN_MUST_USE sn_status sn_spark_init(sn_spark *self, const sn_engine_kind *kind, const sn_env *env,
                                    sn_slice path, const json_t *settings, sn_error *err);
void sn_spark_clear(sn_spark *self);

/* "http://host:port" or "https://host:port", which the caller frees. */
SN_MUST_USE sn_status sn_spark_server(const char *uri, bool tls, int default_port, char **out,
                                      sn_error *err);

/* Sets Authorization from "token", or "user" and "password". Only TLS or loopback may carry it. */
SN_MUST_USE sn_status sn_spark_authorize(const sn_spark *self, const char *server,
                                         sn_http_headers *headers, sn_error *err);

/*
 * Sends `request` with `body`, which it takes and which may be NULL, and clears it. `out` and
 * `refusal` may be NULL. SN_NOT_FOUND for a 404. SN_COMMIT_UNKNOWN if a request that is
 * `at_most_once` may have had its effect although it failed.
 */
SN_MUST_USE sn_status sn_spark_call(const sn_spark *self, sn_http_request *request, json_t *body,
                                    json_t **out, sn_refusal *refusal, sn_error *err);

/* Counts one job in `load`. `start_ms` may be 0. */
void sn_spark_count(sn_engine_load *load, bool running, bool ours, int64_t start_ms);

/* Marks the job failed, in the engine's words less any stack trace and credentials. */
void sn_spark_job_failed(sn_remote_job *job, const char *what, const char *detail);

/* Sets the job's result to a procedure's `figures`, or to the count of the orphans that it lists.
 */
void sn_spark_keep_result(sn_remote_job *job, sn_slice first_column, int64_t row_count,
                          json_t *figures);

/* The load as the REST API of a driver's web UI tells it. */
SN_MUST_USE sn_status sn_spark_ui_load(const sn_spark *self, const char *url, sn_engine_load *out,
                                       sn_error *err);

/* `accepts` and `render` for every kind. */
SN_MUST_USE sn_status sn_spark_accepts(sn_engine *engine, const sn_work *work, sn_error *err);
SN_MUST_USE sn_status sn_spark_render(sn_engine *engine, const sn_work *work, sn_strings *out,
                                      sn_error *err);

#endif
