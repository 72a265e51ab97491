/* server/route_run.h: the steps of a call that every transport shares. */
#ifndef SN_SERVER_ROUTE_RUN_H
#define SN_SERVER_ROUTE_RUN_H

#include "server/route.h"

void sn_call_init(sn_call *call, sn_app *app);
void sn_call_clear(sn_call *call);

/* The route's own parameters, and those of paging. */
const sn_api_field *sn_route_params(const sn_api_route *route, sn_arena *arena);
bool sn_route_path_names(const sn_api_route *route, const char *parameter);

/* SN_DENIED, with a record in the audit trail, unless the caller's role suffices. */
SN_MUST_USE sn_status sn_call_authorise(sn_call *call, sn_error *err);

/* Checks `params` and `body`, runs the handler between its audit records, and sets `status`. */
SN_MUST_USE sn_status sn_call_run(sn_call *call, sn_error *err);

/* The HTTP status that goes with how a call ended. */
int sn_call_status(const sn_call *call, sn_status outcome);

/* JSON Schema of the `arguments` that sn_route_invoke takes. The caller owns it. */
json_t *sn_route_input_schema(const sn_api_route *route);

/*
 * Calls a route in process, with the same checks, authorisation and audit as over HTTP.
 * `arguments` holds its parameters and the members of its body together, and may be NULL. `state`
 * is the calling handler's, or NULL to borrow one. The caller owns `*reply`.
 */
SN_MUST_USE sn_status sn_route_invoke(sn_app *app, sn_state *state, const sn_caller *caller,
                                      const sn_api_route *route, const json_t *arguments,
                                      json_t **reply, sn_error *err);

#endif
