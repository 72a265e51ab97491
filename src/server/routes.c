/* server/routes.c: every table of routes. The name of each is its tag in the OpenAPI document. */
#include "server/routes.h"

/* clang-format off */
#define TABLES(X) \
    X(overview) \
    X(tables) \
    X(cost) \
    X(plans) \
    X(policies) \
    X(holds) \
    X(runs) \
    X(engines) \
    X(workload) \
    X(access) \
    X(audit) \
    X(oidc) \
    X(openapi) \
    X(lakehouses) \
    X(tasks) \
    X(events) \
    X(monitoring) \
    X(mcp) \
    X(intake) \
    /* One a line. */
/* clang-format on */

#define DECLARE(name) extern const sn_api_route sn_routes_##name[];
TABLES(DECLARE)

#define ENTRY(name) {#name, sn_routes_##name},
const sn_route_table sn_route_tables[] = {TABLES(ENTRY){0}};

const sn_api_route *sn_route_named(const char *name)
{
    for (const sn_route_table *table = sn_route_tables; table->name; table++)
        for (const sn_api_route *route = table->routes; route->method; route++)
            if (strcmp(route->name, name) == 0)
                return route;
    return NULL;
}
