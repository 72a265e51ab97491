/*
 * server/route.h: the API, free of any transport. A route's declaration drives routing, checks of
 * input, authorisation, the audit trail and the OpenAPI document. Tables are listed in routes.c.
 *
 *     static sn_status release_hold(sn_call *call, sn_error *err)
 *     {
 *         const char *tables = sn_call_text(call, "tables");
 *         return sn_hold_release(call->state, NULL, tables, call->now_ms, err);
 *     }
 *
 *     const sn_api_route sn_routes_holds[] = {
 *         {"DELETE", SN_API "/holds/{tables}", SN_ROLE_OPERATOR, "release_hold", release_hold,
 *          .summary = "Release a hold", .params = SN_FIELDS(SN_F_TEXT("tables", "Its glob."))},
 *         {0},
 *     };
 */
#ifndef SN_SERVER_ROUTE_H
#define SN_SERVER_ROUTE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "server/app.h"
#include "server/field.h"

#define SN_API "/api/v1"

/* Viewer, agent, operator and admin each include the one before. Only admin includes ingest. */
typedef enum sn_api_role {
    SN_ROLE_NONE, /* On a route: open to all. Never under SN_API. */
    SN_ROLE_ANY,  /* On a route: whoever is signed in. */
    SN_ROLE_INGEST,
    SN_ROLE_VIEWER,
    SN_ROLE_AGENT, /* May propose a task, but neither start nor approve one that writes. */
    SN_ROLE_OPERATOR,
    SN_ROLE_ADMIN,
} sn_api_role;

const char *sn_role_name(sn_api_role role);
sn_api_role sn_role_named(const char *name); /* SN_ROLE_NONE unless it is one that can be held. */
bool sn_role_allows(sn_api_role held, sn_api_role needed);

typedef struct sn_caller {
    const char *name; /* For `author`, `decided_by` and the like. */
    sn_api_role role;
    const char *via;     /* "token", "session" or "mcp". */
    const char *address; /* May be NULL. */
} sn_caller;

typedef struct sn_api_route sn_api_route;

/* One request. Handlers run on many threads at once. */
typedef struct sn_call {
    sn_app *app;
    const sn_env *env;
    sn_state *state; /* A connection that no other thread uses during the call. */
    const sn_api_route *route;
    sn_caller caller;
    int64_t now_ms;
    sn_arena arena; /* Freed when the reply has been made. */

    json_t *params;  /* Those of the path and the query, checked and typed. Never NULL. */
    json_t *body;    /* Checked. An empty object if none was sent; NULL for a raw route. */
    sn_slice raw;    /* The body as sent, less any gzip encoding. */
    json_t *headers; /* Names are in lower case. NULL in process. */

    /* What the handler fills in. On failure only `status` and `reply_headers` are kept. */
    json_t *reply;          /* Starts as an empty object. */
    int status;             /* 0: the route's, or the one that suits the failure. */
    const char *reply_type; /* If set, `reply_bytes` is sent instead of `reply`. */
    sn_buffer reply_bytes;
    json_t *reply_headers; /* See sn_call_add_header. */
} sn_call;

/*
 * A failure is sent as {"error": {"code", "message"}}: SN_INVALID as 400, SN_DENIED 403,
 * SN_NOT_FOUND 404, SN_CONFLICT 409, SN_OVER_BUDGET 413, SN_UNSUPPORTED 422, SN_CANCELLED 503, and
 * the rest as 500. So a handler turns SN_CORRUPT for the caller's own input into SN_INVALID.
 */
typedef sn_status (*sn_handler)(sn_call *call, sn_error *err);

struct sn_api_route {
    const char *method; /* NULL ends a table. */
    const char *path;   /* `{name}` is one decoded segment. A literal segment wins over one. */
    sn_api_role role;   /* The least. */
    const char *name;   /* Unique: the operationId, and the action in the audit trail. */
    sn_handler handler;
    const char *summary;
    const char *about;          /* More, if the summary is not enough. */
    const sn_api_field *params; /* Those that the path does not name are the query's. */
    const sn_api_field *body;
    const sn_api_field *reply; /* Its main members. It may have more. */
    int status;                /* Of success. 0 is 200. With 202 or 204, `reply` may stay empty. */

    /* These make a list: they add `limit`, `offset`, `sort` and the reply's `total`. */
    bool paged;
    const char *sorts; /* "-score|table": the keys, each also taken with "-". The first is usual. */

    const char *accepts;   /* A media type makes the route raw: its body is not parsed. */
    const char *produces;  /* The media type of a reply that is not JSON. */
    size_t max_body_bytes; /* 0 is 1 MiB. */
    bool unaudited;        /* All methods but GET are audited, unless this is set. */
    bool audited;          /* For a GET that is worth a record. */
    bool storeless;        /* `state` is NULL, so it answers while the store does not. */
    bool hidden;           /* Left out of the OpenAPI document; any query is let through. */
};

/* A parameter or else a member of the body. Absent: NULL, the fallback, or false. All borrowed. */
json_t *sn_call_value(const sn_call *call, const char *name);
const char *sn_call_text(const sn_call *call, const char *name);
int64_t sn_call_int(const sn_call *call, const char *name, int64_t fallback);
bool sn_call_flag(const sn_call *call, const char *name);
const char *sn_call_header(const sn_call *call, const char *lower_case_name);

/* Each takes over `value`. The first sets one member of the reply, the second all of it. */
void sn_call_set(sn_call *call, const char *key, json_t *value);
void sn_call_reply(sn_call *call, json_t *value);

/* Replies with a copy of `bytes`. `type` must outlive the call. */
SN_MUST_USE sn_status sn_call_send(sn_call *call, const char *type, sn_slice bytes, sn_error *err);
void sn_call_add_header(sn_call *call, const char *name, const char *value);

/* Fails with an HTTP status of the handler's choice: return sn_refuse(call, 502, err, "..."). */
#define sn_refuse(call, http_status, err, ...) \
    ((call)->status = (http_status), sn_fail((err), SN_INVALID, __VA_ARGS__))

#define SN_PAGE_USUAL_ROWS 100
#define SN_PAGE_MOST_ROWS 1000

typedef struct sn_api_page {
    int64_t limit;
    int64_t offset;
    const char *sort; /* One of the route's keys, without "-", so safe in SQL; or NULL. */
    bool descending;
} sn_api_page;

sn_api_page sn_call_paging(sn_call *call);

/*
 * For a list that is small enough to load whole: sorts `items` by the member that the sort key
 * names, and sets `key` to the page and "total" to their count. Takes over `items`.
 */
void sn_call_page(sn_call *call, const char *key, json_t *items);

#endif
