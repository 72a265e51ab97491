#include "server/api_tasks.h"

#include "control/events.h"
#include "control/lakehouses.h"
#include "control/scheduler.h"
#include "state/lock.h"
#include "state/records.h"
#include "state/runs.h"

#define STATUSES "proposed|queued|running|done|failed|cancelled|interrupted"
#define MOST_LOG_LINES 1000
#define MOST_RECEIPTS 200

/* Fewer than a replica runs at once by default, so that one agent cannot take every place. */
#define MOST_UNAPPROVED_TASKS 2
#define TURN_WAIT_MS 10000
#define TURN_POLL_MS 10

const sn_api_field sn_task_fields[] = {
    SN_F_TEXT("id", "The task's."),
    SN_F_TEXT("lakehouse", "Its name."),
    SN_F_TEXT("table", "Null for a whole lakehouse."),
    SN_F_TEXT("command", "What it runs."),
    SN_F_OBJECT("options", "As they were given."),
    SN_F_BOOL("dry_run", "It is a preview."),
    SN_F_BOOL("automatic", "The autopilot started it."),
    SN_F_TEXT("author", "Who started it."),
    SN_F_TEXT("reason", "Why an agent proposed it."),
    SN_F_TEXT("approved_by", "Who approved the proposal."),
    SN_F_TEXT("status", "How far it is.", .choices = STATUSES),
    SN_F_TEXT("outcome", "The command's own status for the table, such as nothing-to-do."),
    SN_F_TEXT("error", "Why it failed or was interrupted."),
    SN_F_TEXT("replica", "Which server ran it."),
    SN_F_TEXT("cancelled_by", "Who asked it to stop."),
    SN_F_OBJECT("progress", "`step`, with its `done_bytes` and `planned_bytes`."),
    SN_F_TIME("created_at", "When it was queued."),
    SN_F_TIME("started_at", "When it started."),
    SN_F_TIME("ended_at", "When it ended."),
    {0},
};

#define ID_FIELD SN_F_TEXT("id", "The task's.")

static sn_status check_agents_share(sn_call *call, sn_error *err)
{
    int64_t count;
    SN_TRY(sn_records_number(call->state,
                             SN_SQL("SELECT count(*) FROM sinter_tasks WHERE author = $1"
                                    " AND writes = 0 AND status IN ('queued', 'running')",
                                    SN_DB_TEXT(call->caller.name)),
                             &count, err));
    if (count < MOST_UNAPPROVED_TASKS)
        return SN_OK;
    return sn_refuse(call, 429, err,
                     "an agent may have %d previews or reading commands queued or running; wait "
                     "for one to end",
                     MOST_UNAPPROVED_TASKS);
}

/* Held from counting an agent's tasks to adding one, as it may ask several processes at once. */
static sn_status await_agents_turn(sn_call *call, sn_lock **out, sn_error *err)
{
    char *name = sn_strf("agent %s", call->caller.name);
    int64_t deadline_ms = sn_monotonic_ms() + TURN_WAIT_MS;
    sn_status status;
    do {
        status = sn_lock_try(call->state, name, out, err);
        if (status == SN_OK && !*out)
            status = sn_monotonic_ms() < deadline_ms
                         ? sn_env_sleep(call->app->env, TURN_POLL_MS, err)
                         : sn_fail(err, SN_CANCELLED, "the server is busy; try again");
    } while (status == SN_OK && !*out);
    free(name);
    return status;
}

/* An agent's task that only reads needs no approval, so nothing else would bound those. */
static sn_status submit(sn_call *call, const sn_task_request *request, json_t **out, sn_error *err)
{
    if (sn_role_allows(call->caller.role, SN_ROLE_OPERATOR) || sn_task_writes(request))
        return sn_task_submit(call->state, request, call->now_ms, out, err);
    sn_lock *turn;
    SN_TRY(await_agents_turn(call, &turn, err));
    sn_status status = check_agents_share(call, err);
    if (status == SN_OK)
        status = sn_task_submit(call->state, request, call->now_ms, out, err);
    sn_lock_release(turn);
    return status;
}

sn_status sn_api_submit_task(sn_call *call, const char *lakehouse, sn_task_request request,
                             sn_error *err)
{
    sn_status status;
    json_t *found = NULL, *task = NULL;
    sn_strings arguments = {0};
    const char *privileged = sn_task_privileged_option(&request);
    if (privileged && !sn_role_allows(call->caller.role, SN_ROLE_ADMIN))
        return sn_fail(err, SN_DENIED, "only an admin may set `%s`", privileged);
    SN_CHECK(sn_task_arguments(&request, &arguments, err));
    SN_CHECK(call->app->check_task(&arguments, err));
    SN_CHECK(sn_lakehouse_find(call->state, lakehouse, request.table, &found, err));
    request.lakehouse = sn_json_string(found, "name", "");
    request.author = call->caller.name;
    SN_CHECK(sn_lakehouse_check_task(found, request.table, err));
    SN_CHECK(submit(call, &request, &task, err));
    sn_call_reply(call, task);
    sn_scheduler_wake(call->app->scheduler);
done:
    sn_strings_clear(&arguments);
    json_decref(found);
    return status;
}

static sn_status start_task(sn_call *call, sn_error *err)
{
    sn_task_request request = {.command = sn_call_text(call, "command"),
                               .table = sn_call_text(call, "table"),
                               .run = sn_call_text(call, "run"),
                               .options = sn_call_value(call, "options"),
                               .dry_run = sn_call_flag(call, "dry_run"),
                               .reason = sn_call_text(call, "reason")};
    if (!request.run)
        return sn_api_submit_task(call, sn_call_text(call, "lakehouse"), request, err);

    json_t *run;
    SN_TRY(sn_records_first(call->state,
                            SN_SQL("SELECT r.table_name, l.name FROM sinter_runs r JOIN"
                                   " sinter_lakehouses l ON l.source = r.source WHERE r.id = $1",
                                   SN_DB_TEXT(request.run)),
                            "table lakehouse", &run, err));
    if (!run)
        return sn_fail(err, SN_NOT_FOUND, "no lakehouse has a run '%.100s'", request.run);
    request.table = sn_json_string(run, "table", NULL);
    sn_status status =
        sn_api_submit_task(call, sn_json_string(run, "lakehouse", NULL), request, err);
    json_decref(run);
    return status;
}

static sn_status propose_task(sn_call *call, sn_error *err)
{
    SN_TRY(start_task(call, err));
    if (!sn_str_equal(sn_json_string(call->reply, "status", NULL), "proposed"))
        return SN_OK;
    sn_task_request made = sn_task_to_request(call->reply);
    sn_event event = {.kind = "task.proposed",
                      .warning = true,
                      .lakehouse = made.lakehouse,
                      .table = made.table,
                      .task = sn_json_string(call->reply, "id", "")};
    sn_event_emit(call->env, call->state, &event, "%s proposes %s of %s, which needs approval",
                  made.author, made.command, made.table);
    return SN_OK;
}

static sn_status list_tasks(sn_call *call, sn_error *err)
{
    sn_api_page page = sn_call_paging(call);
    sn_tasks_filter filter = {.lakehouse = sn_call_text(call, "lakehouse"),
                              .table = sn_call_text(call, "table"),
                              .command = sn_call_text(call, "command"),
                              .status = sn_call_text(call, "status"),
                              .run = sn_call_text(call, "run"),
                              .oldest_first = !page.descending,
                              .limit = page.limit,
                              .offset = page.offset};
    int64_t total;
    SN_TRY(sn_tasks_list(call->state, &filter, sn_json_ensure_array(call->reply, "tasks"), &total,
                         err));
    sn_call_set(call, "total", json_integer(total));
    return SN_OK;
}

static sn_status get_task(sn_call *call, sn_error *err)
{
    json_t *task;
    SN_TRY(sn_task_get(call->state, sn_call_text(call, "id"), &task, err));
    sn_call_reply(call, task);
    const json_t *runs = json_object_get(task, "runs");
    json_t *receipts = sn_json_ensure_array(task, "receipts");
    for (size_t i = 0; i < SN_MIN(json_array_size(runs), MOST_RECEIPTS); i++) {
        sn_runs_filter filter = {.id = json_string_value(json_array_get(runs, i)), .limit = 1};
        SN_TRY(sn_runs_list(call->state, &filter, receipts, err));
    }
    return SN_OK;
}

static sn_status cancel_task(sn_call *call, sn_error *err)
{
    SN_TRY(sn_task_cancel(call->state, sn_call_text(call, "id"), call->caller.name, call->now_ms,
                          err));
    return get_task(call, err);
}

static sn_status approve_task(sn_call *call, sn_error *err)
{
    json_t *task, *lakehouse;
    const char *id = sn_call_text(call, "id");
    SN_TRY(sn_task_status(call->state, id, &task, err));
    sn_call_reply(call, task);
    sn_task_request request = sn_task_to_request(task);
    SN_TRY(sn_lakehouse_find(call->state, request.lakehouse, NULL, &lakehouse, err));
    sn_status status = sn_lakehouse_check_task(lakehouse, request.table, err);
    json_decref(lakehouse);
    SN_TRY(status);
    SN_TRY(sn_task_approve(call->state, id, call->caller.name, call->now_ms, err));
    sn_scheduler_wake(call->app->scheduler);
    return get_task(call, err);
}

/* The status is read first, so that once it says the task has ended, no line is still to come. */
static sn_status get_task_log(sn_call *call, sn_error *err)
{
    const char *id = sn_call_text(call, "id");
    json_t *task;
    SN_TRY(sn_task_status(call->state, id, &task, err));
    json_object_set(call->reply, "status", json_object_get(task, "status"));
    json_object_set(call->reply, "progress", json_object_get(task, "progress"));
    json_decref(task);
    int64_t after = sn_call_int(call, "after", 0);
    json_t *lines = sn_json_ensure_array(call->reply, "lines");
    SN_TRY(sn_task_log(call->state, id, after, sn_call_int(call, "limit", MOST_LOG_LINES), lines,
                       err));
    const json_t *last = json_array_get(lines, json_array_size(lines) - 1);
    sn_call_set(call, "last", json_integer(sn_json_int(last, "line", after)));
    return SN_OK;
}

static const sn_api_field request_fields[] = {
    SN_F_TEXT("command", "As on the command line.", .required = true, .choices = SN_TASK_COMMANDS),
    SN_F_TEXT("table", "One name. `scan` and `plan` take the whole lakehouse without it.",
              .example = "\"db.events\""),
    SN_F_TEXT("lakehouse", "Needed only if several could be meant."),
    SN_F_TEXT("run", "For `undo`, in place of the table."),
    SN_F_OBJECT("options",
                "The command's flags by name, and `engine`. True sets a switch. Those left out "
                "come from the table's policy.",
                .example = "{\"target_file_size\": \"256MiB\"}"),
    SN_F_BOOL("dry_run", "Say what would be done, and change nothing."),
    {0},
};

const sn_api_route sn_routes_tasks[] = {
    {"GET", SN_API "/tasks", SN_ROLE_VIEWER, "list_tasks", list_tasks, .summary = "List tasks",
     .params = SN_FIELDS(
         SN_F_TEXT("lakehouse", "Only its."), SN_F_TEXT("table", "Only its."),
         SN_F_TEXT("command", "Only this one.", .choices = SN_TASK_COMMANDS),
         SN_F_TEXT("status", "`active` is queued or running.", .choices = "active|" STATUSES),
         SN_F_TEXT("run", "Only the task that made this receipt.")),
     .reply = SN_FIELDS(SN_F_LIST("tasks", SN_T_OBJECT, "A page.", .fields = sn_task_fields)),
     .paged = true, .sorts = "-created_at"},
    {"POST", SN_API "/tasks", SN_ROLE_OPERATOR, "start_task", start_task,
     .summary = "Run or preview a command on a table", .body = request_fields,
     .reply = sn_task_fields, .status = 202},
    {"POST", SN_API "/tasks/propose", SN_ROLE_AGENT, "propose_task", propose_task,
     .summary = "Propose a command for a table",
     .about = "A preview, or a command that only reads, is queued. Any other waits for approval.",
     .body =
         SN_FIELDS(SN_F_ALL(request_fields), SN_F_TEXT("reason", "Why, for the person who decides.",
                                                       .required = true, .max = 1000)),
     .reply = sn_task_fields, .status = 202},
    {"POST", SN_API "/tasks/{id}/approve", SN_ROLE_OPERATOR, "approve_task", approve_task,
     .summary = "Approve a task that someone else proposed", .params = SN_FIELDS(ID_FIELD),
     .reply = sn_task_fields},
    {"GET", SN_API "/tasks/{id}", SN_ROLE_VIEWER, "get_task", get_task,
     .summary = "Show a task, with its result and receipts", .params = SN_FIELDS(ID_FIELD),
     .reply = SN_FIELDS(SN_F_ALL(sn_task_fields),
                        SN_F_OBJECT("result", "What the command prints with --json."),
                        SN_F_LIST("runs", SN_T_TEXT, "The ids of its receipts so far."),
                        SN_F_LIST("receipts", SN_T_OBJECT, "The first 200 of them."))},
    {"GET", SN_API "/tasks/{id}/log", SN_ROLE_VIEWER, "get_task_log", get_task_log,
     .summary = "Follow a task's log and progress",
     .params = SN_FIELDS(ID_FIELD,
                         SN_F_INT("after", "The `last` of the previous reply.", .max = INT32_MAX),
                         SN_F_INT("limit", "Most lines.", .min = 1, .max = MOST_LOG_LINES)),
     .reply =
         SN_FIELDS(SN_F_LIST("lines", SN_T_OBJECT, "Each has `line`, `at`, `level` and `message`."),
                   SN_F_INT("last", "The number of the last line."),
                   SN_F_TEXT("status", "The task's."), SN_F_OBJECT("progress", "The task's."))},
    {"POST", SN_API "/tasks/{id}/cancel", SN_ROLE_OPERATOR, "cancel_task", cancel_task,
     .summary = "Cancel a task, or reject a proposal", .about = "What it has committed stays.",
     .params = SN_FIELDS(ID_FIELD), .reply = sn_task_fields},
    {0},
};
