/* The ranked plan, and approvals. */
#include "server/lake.h"
#include "state/proposals.h"

static sn_status list_plans(sn_call *call, sn_error *err)
{
    static const sn_row_column columns[] = {
        {"table", "p.table_name", SN_AS_TEXT},
        {"lakehouse", "l.name", SN_AS_TEXT},
        {"grade", "p.grade", SN_AS_TEXT},
        {"status", "p.status", SN_AS_TEXT},
        {"reason", "p.reason", SN_AS_TEXT},
        {"mode", "p.mode", SN_AS_TEXT},
        {"due", "p.due", SN_AS_WORDS},
        {"plan", "p.plan_id", SN_AS_TEXT},
        {"priority", "p.priority", SN_AS_REAL},
        {"input_bytes", "p.work_bytes", SN_AS_INT},
        {"estimated_duration_ms", "p.work_ms", SN_AS_INT},
        {"next_run_at", "p.next_run_ms", SN_AS_TIME},
        {"planned_at", "p.planned_ms", SN_AS_TIME},
        {0},
    };
    sn_places places;
    SN_TRY(sn_call_places(call, &places, err));
    sn_rows rows = {.from = "sinter_table_plans p JOIN sinter_lakehouses l ON l.source = p.source"};
    sn_rows_where(&rows, "p.source =", places.only_source);
    sn_rows_where(&rows, "p.status <>", "nothing-due");
    sn_rows_where_in(&rows, "p.status", sn_call_value(call, "status"));
    return sn_call_page_rows(call, "plans", &rows, columns, "p.table_name, l.name", err);
}

static sn_status list_approvals(sn_call *call, sn_error *err)
{
    static const sn_row_column columns[] = {
        {"plan", "plan", SN_AS_MEMBERS},          {"id", "id", SN_AS_TEXT},
        {"source", "source", SN_AS_TEXT},         {"status", "status", SN_AS_TEXT},
        {"shown_at", "shown_ms", SN_AS_TIME},     {"decided_at", "decided_ms", SN_AS_TIME},
        {"decided_by", "decided_by", SN_AS_TEXT}, {0},
    };
    sn_places places;
    SN_TRY(sn_call_places(call, &places, err));
    const char *id = sn_call_text(call, "id"), *status = sn_call_text(call, "status");
    sn_rows rows = {.from = "sinter_proposals"};
    sn_rows_where_int(&rows, "shown_ms >=", call->now_ms - SN_PROPOSAL_LIFE_MS);
    sn_rows_where(&rows, "id =", id);
    sn_rows_where(&rows, "source =", places.only_source);
    sn_rows_where(&rows, "table_name =", sn_call_text(call, "table"));
    sn_rows_where(&rows, "status =", status || id ? status : "pending");
    SN_TRY(sn_call_page_rows(call, "approvals", &rows, columns, "id", err));
    sn_places_name(&places, json_object_get(call->reply, "approvals"));
    return SN_OK;
}

static sn_status decide(sn_call *call, bool approved, sn_error *err)
{
    sn_places places;
    json_t *decided = sn_json_ensure_array(call->reply, "approvals");
    SN_TRY(sn_call_places(call, &places, err));
    SN_TRY(sn_proposals_decide(call->state, NULL, sn_call_text(call, "id"), approved,
                               call->caller.name, call->now_ms, decided, err));
    for (size_t i = 0; i < json_array_size(decided); i++) {
        json_t *proposal = json_array_get(decided, i);
        json_object_update_missing(proposal, json_object_get(proposal, "plan"));
        json_object_del(proposal, "plan");
        json_object_del(proposal, "shown_ms");
    }
    sn_places_name(&places, decided);
    return SN_OK;
}

static sn_status approve(sn_call *call, sn_error *err)
{
    return decide(call, true, err);
}

static sn_status reject(sn_call *call, sn_error *err)
{
    return decide(call, false, err);
}

static const sn_api_field approvals_reply[] = {
    SN_F_LIST("approvals", SN_T_OBJECT, "Each is a table's plan as it was shown.",
              .fields =
                  SN_FIELDS(SN_F_TEXT("id", "The plan's id."), SN_F_TEXT("table", "Its table."),
                            SN_F_TEXT("status", "Of the approval."),
                            SN_F_LIST("steps", SN_T_OBJECT, "What it would run."))),
    {0},
};

const sn_api_route sn_routes_plans[] = {
    {"GET", SN_API "/plans", SN_ROLE_VIEWER, "list_plans", list_plans,
     .summary = "List the tables that are due or held back, best first",
     .about = "A table's steps are in its `why`.",
     .params =
         SN_FIELDS(SN_F_LAKEHOUSE,
                   SN_F_LIST("status", SN_T_TEXT, "Only these.",
                             .choices = "due|needs-approval|observed|over-budget|waiting|held|"
                                        "excluded|managed-elsewhere|failed")),
     .reply = SN_FIELDS(SN_F_LIST("plans", SN_T_OBJECT, "Each with its reason and what is due.")),
     .paged = true, .sorts = "-priority|table|input_bytes|next_run_at"},
    {"GET", SN_API "/approvals", SN_ROLE_VIEWER, "list_approvals", list_approvals,
     .summary = "List plans that wait for a person, or were decided",
     .params = SN_FIELDS(SN_F_LAKEHOUSE, SN_F_TEXT("table", "Only this table's."),
                         SN_F_TEXT("id", "Only this plan."),
                         SN_F_TEXT("status", "The default is pending.",
                                   .choices = "pending|approved|rejected|done|superseded")),
     .reply = approvals_reply, .paged = true, .sorts = "-shown_at"},
    {"POST", SN_API "/approvals/{id}/approve", SN_ROLE_OPERATOR, "approve_plan", approve,
     .summary = "Approve a plan, as it was shown",
     .params = SN_FIELDS(SN_F_TEXT("id", "The plan's id.")), .reply = approvals_reply},
    {"POST", SN_API "/approvals/{id}/reject", SN_ROLE_OPERATOR, "reject_plan", reject,
     .summary = "Reject a plan", .params = SN_FIELDS(SN_F_TEXT("id", "The plan's id.")),
     .reply = approvals_reply},
    {0},
};
