/* Roles, and what handlers use to read a call and answer it. */
#include "server/route.h"

#include "base/text.h"

static const char *const role_names[] = {"none",  "any",      "ingest", "viewer",
                                         "agent", "operator", "admin"};

const char *sn_role_name(sn_api_role role)
{
    return role_names[role];
}

sn_api_role sn_role_named(const char *name)
{
    for (sn_api_role role = SN_ROLE_INGEST; role <= SN_ROLE_ADMIN; role++)
        if (sn_str_equal(role_names[role], name))
            return role;
    return SN_ROLE_NONE;
}

bool sn_role_allows(sn_api_role held, sn_api_role needed)
{
    if (needed == SN_ROLE_INGEST)
        return held == SN_ROLE_INGEST || held == SN_ROLE_ADMIN;
    return held >= needed;
}

json_t *sn_call_value(const sn_call *call, const char *name)
{
    json_t *value = json_object_get(call->params, name);
    return value ? value : json_object_get(call->body, name);
}

const char *sn_call_text(const sn_call *call, const char *name)
{
    return json_string_value(sn_call_value(call, name));
}

int64_t sn_call_int(const sn_call *call, const char *name, int64_t fallback)
{
    const json_t *value = sn_call_value(call, name);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool sn_call_flag(const sn_call *call, const char *name)
{
    const json_t *value = sn_call_value(call, name);
    return json_is_true(value);
}

const char *sn_call_header(const sn_call *call, const char *lower_case_name)
{
    return sn_json_string(call->headers, lower_case_name, NULL);
}

void sn_call_set(sn_call *call, const char *key, json_t *value)
{
    json_object_set_new(call->reply, key, value ? value : json_null());
}

void sn_call_reply(sn_call *call, json_t *value)
{
    json_decref(call->reply);
    call->reply = value ? value : json_object();
}

sn_status sn_call_send(sn_call *call, const char *type, sn_slice bytes, sn_error *err)
{
    call->reply_type = type;
    return sn_buffer_append(&call->reply_bytes, bytes.data, bytes.size, err);
}

void sn_call_add_header(sn_call *call, const char *name, const char *value)
{
    json_array_append_new(call->reply_headers, json_pack("[so]", name, sn_json_text(value)));
}

sn_api_page sn_call_paging(sn_call *call)
{
    sn_api_page page = {
        .limit = sn_json_int(call->params, "limit", SN_PAGE_USUAL_ROWS),
        .offset = sn_json_int(call->params, "offset", 0),
    };
    const char *sort = sn_json_string(call->params, "sort", call->route->sorts);
    if (sort) {
        page.descending = *sort == '-';
        sort += page.descending;
        page.sort = sn_arena_strndup(&call->arena, sort, strcspn(sort, "|"));
    }
    return page;
}

typedef struct ranked {
    json_t *item;
    const json_t *key; /* NULL comes last in both directions. */
    size_t place;
    int direction;
} ranked;

static int compare_keys(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return (json_number_value(a) > json_number_value(b)) -
               (json_number_value(a) < json_number_value(b));
    if (json_is_string(a) && json_is_string(b))
        return strcmp(json_string_value(a), json_string_value(b));
    return (int)json_typeof(b) - (int)json_typeof(a); /* Puts false before true. */
}

static int compare_ranked(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    int order = a->key && b->key ? a->direction * compare_keys(a->key, b->key) : !a->key - !b->key;
    return order ? order : SN_COMPARE(a->place, b->place);
}

void sn_call_page(sn_call *call, const char *key, json_t *items)
{
    sn_api_page page = sn_call_paging(call);
    size_t count = json_array_size(items);
    ranked *order = SN_ARENA_NEW(&call->arena, ranked, count);
    for (size_t i = 0; i < count; i++) {
        json_t *item = json_array_get(items, i);
        const json_t *value = page.sort ? json_object_get(item, page.sort) : NULL;
        order[i] = (ranked){item, json_is_null(value) ? NULL : value, i, page.descending ? -1 : 1};
    }
    sn_sort(order, count, sizeof *order, compare_ranked);
    json_t *shown = json_array();
    for (int64_t i = page.offset; i < SN_MIN((int64_t)count, page.offset + page.limit); i++)
        json_array_append(shown, order[i].item);
    sn_call_set(call, key, shown);
    sn_call_set(call, "total", json_integer((json_int_t)count));
    json_decref(items);
}
