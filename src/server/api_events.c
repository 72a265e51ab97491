/* The event feed, and the replicas that share the store. */
#include "control/events.h"
#include "control/scheduler.h"
#include "server/route.h"
#include "state/records.h"

static sn_status list_events(sn_call *call, sn_error *err)
{
    /* Read first, and used as a bound, so that `last_id` passes over nothing that matches. */
    int64_t newest;
    SN_TRY(sn_records_number(call->state, SN_SQL_PLAIN("SELECT max(id) FROM sinter_events"),
                             &newest, err));
    int64_t before = sn_call_int(call, "before", INT64_MAX);
    sn_events_filter filter = {.after = sn_call_int(call, "after", 0),
                               .before = SN_MIN(before, newest + 1),
                               .kind = sn_call_text(call, "kind"),
                               .level = sn_call_text(call, "level"),
                               .lakehouse = sn_call_text(call, "lakehouse"),
                               .table = sn_call_text(call, "table"),
                               .oldest_first = sn_call_value(call, "after") != NULL,
                               .limit = sn_call_int(call, "limit", SN_PAGE_USUAL_ROWS)};
    json_t *events = sn_json_ensure_array(call->reply, "events");
    SN_TRY(sn_events_list(call->state, &filter, events, err));
    if (filter.oldest_first && (int64_t)json_array_size(events) == filter.limit)
        newest = sn_json_int(json_array_get(events, json_array_size(events) - 1), "id", 0);
    sn_call_set(call, "last_id", json_integer(newest));
    return SN_OK;
}

static sn_status list_replicas(sn_call *call, sn_error *err)
{
    json_t *replicas = json_array();
    sn_status status = sn_records_query(
        call->state,
        SN_SQL("SELECT id, version, leads, tasks, started_ms, seen_ms FROM sinter_replicas"
               " WHERE seen_ms > $1",
               SN_DB_INT(call->now_ms - SN_REPLICA_SILENCE_MS)),
        "id version ?scheduler #running_tasks @started_at @seen_at", replicas, err);
    sn_call_page(call, "replicas", replicas);
    return status;
}

const sn_api_route sn_routes_events[] = {
    {"GET", SN_API "/events", SN_ROLE_VIEWER, "list_events", list_events,
     .summary = "Read or follow the event feed",
     .about = "Newest first; with `after`, oldest first. To follow it, pass `last_id` as `after`.",
     .params = SN_FIELDS(SN_F_INT("after", "Only higher ids.", .max = INT64_C(1) << 53),
                         SN_F_INT("before", "Only lower ids.", .min = 1, .max = INT64_C(1) << 53),
                         SN_F_INT("limit", "100 by default.", .min = 1, .max = SN_PAGE_MOST_ROWS),
                         SN_F_TEXT("kind", "Such as task.failed."),
                         SN_F_TEXT("level", "A warning needs a person.", .choices = "info|warning"),
                         SN_F_TEXT("lakehouse", "Only its."), SN_F_TEXT("table", "Only its.")),
     .reply = SN_FIELDS(
         SN_F_LIST("events", SN_T_OBJECT, "The events.",
                   .fields = SN_FIELDS(
                       SN_F_INT("id", "It only rises."), SN_F_TIME("at", "When."),
                       SN_F_TEXT("kind", "What happened."), SN_F_TEXT("level", "info or warning."),
                       SN_F_TEXT("message", "In words."),
                       SN_F_TEXT("lakehouse", "If it concerns one."),
                       SN_F_TEXT("table", "Likewise."), SN_F_TEXT("task", "Likewise."))),
         SN_F_INT("last_id", "Where to go on from."))},
    {"GET", SN_API "/replicas", SN_ROLE_VIEWER, "list_replicas", list_replicas,
     .summary = "List the servers that share this store", .paged = true, .sorts = "id",
     .reply = SN_FIELDS(SN_F_LIST("replicas", SN_T_OBJECT,
                                  "Each has `id`, `version`, `scheduler` and `running_tasks`."))},
    {0},
};
