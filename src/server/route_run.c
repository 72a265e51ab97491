#include "server/route_run.h"

#include "base/text.h"
#include "server/audit.h"
#include "state/secrets.h"

#define MOST_OFFSET 1000000000

void sn_call_init(sn_call *call, sn_app *app)
{
    *call = (sn_call){
        .app = app,
        .env = app->env,
        .now_ms = sn_clock_now_ms(app->env->clock),
        .params = json_object(),
        .reply = json_object(),
        .reply_bytes.budget = app->env->budget,
        .reply_headers = json_array(),
    };
}

void sn_call_clear(sn_call *call)
{
    json_decref(call->params);
    json_decref(call->body);
    json_decref(call->headers);
    json_decref(call->reply);
    json_decref(call->reply_headers);
    sn_buffer_clear(&call->reply_bytes);
    sn_arena_clear(&call->arena);
}

static const char *sort_choices(const char *sorts, sn_arena *arena)
{
    const char *choices = NULL;
    for (const char *at = sorts; *at; at += *at == '|') {
        at += *at == '-';
        int length = (int)strcspn(at, "|");
        choices = sn_arena_strf(arena, "%s%s%.*s|-%.*s", choices ? choices : "", choices ? "|" : "",
                                length, at, length, at);
        at += length;
    }
    return choices;
}

const sn_api_field *sn_route_params(const sn_api_route *route, sn_arena *arena)
{
    static const sn_api_field paging[] = {
        SN_F_INT("limit", "The most items to return. The default is 100.", .min = 1,
                 .max = SN_PAGE_MOST_ROWS),
        SN_F_INT("offset", "How many items to skip.", .max = MOST_OFFSET),
        {0},
    };
    sn_api_field *all = SN_ARENA_NEW(arena, sn_api_field, 4);
    all[0] = (sn_api_field)SN_F_ALL(route->params);
    all[1] = (sn_api_field)SN_F_ALL(route->paged ? paging : NULL);
    if (route->sorts)
        all[2] = (sn_api_field)SN_F_TEXT(
            "sort",
            sn_arena_strf(arena, "The order; `-` makes it descend. The default is `%.*s`.",
                          (int)strcspn(route->sorts, "|"), route->sorts),
            .choices = sort_choices(route->sorts, arena));
    return all;
}

bool sn_route_path_names(const sn_api_route *route, const char *parameter)
{
    size_t length = strlen(parameter);
    for (const char *at = route->path; (at = strchr(at, '{')); at++)
        if (strncmp(at + 1, parameter, length) == 0 && at[length + 1] == '}')
            return true;
    return false;
}

json_t *sn_route_input_schema(const sn_api_route *route)
{
    sn_arena arena = {0};
    const sn_api_field *params = sn_route_params(route, &arena), *field;
    json_t *schema = sn_fields_schema(SN_FIELDS(SN_F_ALL(params), SN_F_ALL(route->body)), true);
    for (size_t i = 0; (field = sn_fields_at(params, i)); i++)
        if (!field->required && sn_route_path_names(route, field->name))
            json_array_append_new(sn_json_ensure_array(schema, "required"),
                                  json_string(field->name));
    sn_arena_clear(&arena);
    return schema;
}

int sn_call_status(const sn_call *call, sn_status outcome)
{
    if (call->status >= (outcome == SN_OK ? 100 : 400))
        return call->status;
    switch (outcome) {
    case SN_OK:
        return call->route && call->route->status ? call->route->status : 200;
    case SN_INVALID:
        return 400;
    case SN_DENIED:
        return 403;
    case SN_NOT_FOUND:
        return 404;
    case SN_CONFLICT:
        return 409;
    case SN_OVER_BUDGET:
        return 413;
    case SN_UNSUPPORTED:
        return 422;
    case SN_CANCELLED:
        return 503;
    default:
        return 500;
    }
}

static bool is_audited(const sn_api_route *route)
{
    return route->audited || (!route->unaudited && strcmp(route->method, "GET") != 0);
}

static sn_status deny(sn_call *call, sn_error *err)
{
    call->status = 403;
    if (is_audited(call->route))
        sn_audit_refusal(call, err->message);
    return SN_DENIED;
}

sn_status sn_call_authorise(sn_call *call, sn_error *err)
{
    if (sn_role_allows(call->caller.role, call->route->role))
        return SN_OK;
    sn_error_set(err, "this needs the %s role, and yours is %s", sn_role_name(call->route->role),
                 sn_role_name(call->caller.role));
    return deny(call, err);
}

/* An engine's URI counts, because it can name files and makes the server call any address. */
static bool reaches_into_server(const char *key, json_t *value)
{
    const char *text = json_string_value(value);
    if (text)
        return sn_secrets_is_reference(key, text) ||
               (strcmp(key, "engine") == 0 && strstr(text, "://"));
    for (size_t i = 0; i < json_array_size(value); i++)
        if (reaches_into_server(key, json_array_get(value, i)))
            return true;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (reaches_into_server(json_object_iter_key(at), json_object_iter_value(at)))
            return true;
    return false;
}

static sn_status check_input(sn_call *call, sn_error *err)
{
    const sn_api_route *route = call->route;
    if (call->caller.role != SN_ROLE_ADMIN &&
        (reaches_into_server("", call->params) || reaches_into_server("", call->body))) {
        sn_error_set(err, "only an admin may name a file, a variable or an engine's URI");
        return deny(call, err);
    }
    const sn_api_field *params = sn_route_params(route, &call->arena), *field;
    SN_TRY(sn_fields_check(params, call->params, err));
    for (size_t i = 0; (field = sn_fields_at(params, i)); i++)
        if (sn_route_path_names(route, field->name) && !json_object_get(call->params, field->name))
            return sn_fail(err, SN_INVALID, "%s: it is required", field->name);
    return call->body ? sn_fields_check(route->body, call->body, err) : SN_OK;
}

/* The record comes first, so that nothing happens unrecorded, even if the process dies. */
static sn_status run_audited(sn_call *call, json_t *details, sn_error *err)
{
    sn_audit_id id;
    SN_TRY(sn_audit_begin(call, details, &id, err));
    sn_status status = call->route->handler(call, err);
    sn_audit_end(call, &id, sn_call_status(call, status), status == SN_OK ? NULL : err->message);
    return status;
}

sn_status sn_call_run(sn_call *call, sn_error *err)
{
    sn_status status;
    sn_state *borrowed = NULL;
    json_t *details = is_audited(call->route) ? sn_audit_details(call) : NULL;
    SN_CHECK(check_input(call, err));
    if (!call->state && (details || !call->route->storeless)) {
        SN_CHECK(sn_app_borrow_state(call->app, &borrowed, err));
        call->state = borrowed;
    }
    status = details ? run_audited(call, details, err) : call->route->handler(call, err);
    /* A change that may have been made is not one to try again blindly, so that stays a 500. */
    if ((status == SN_IO || status == SN_DENIED) && call->state && sn_db_is_lost(call->state->db))
        status = sn_app_fail_store(call->app, err);
done:
    if (borrowed)
        call->state = NULL;
    sn_app_return_state(call->app, borrowed);
    json_decref(details);
    call->status = sn_call_status(call, status);
    return status;
}

sn_status sn_route_invoke(sn_app *app, sn_state *state, const sn_caller *caller,
                          const sn_api_route *route, const json_t *arguments, json_t **reply,
                          sn_error *err)
{
    sn_status status;
    sn_call call;
    *reply = NULL;
    sn_call_init(&call, app);
    call.state = state;
    call.caller = *caller;
    call.route = route;
    call.body = arguments ? json_deep_copy(arguments) : json_object();

    const sn_api_field *params = sn_route_params(route, &call.arena), *field;
    for (size_t i = 0; (field = sn_fields_at(params, i)); i++) {
        json_object_set(call.params, field->name, json_object_get(call.body, field->name));
        json_object_del(call.body, field->name);
    }
    SN_CHECK(sn_call_authorise(&call, err));
    if (route->accepts || route->produces)
        SN_CHECK(sn_fail(err, SN_UNSUPPORTED, "%s is offered only over HTTP", route->name));
    SN_CHECK(sn_call_run(&call, err));
    *reply = json_incref(call.reply);
done:
    sn_call_clear(&call);
    return status;
}
