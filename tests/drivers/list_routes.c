/* list_routes: prints the method, path, least role and name of every route, hidden ones too. */
#include "server/routes.h"

#include <stdio.h>

int main(void)
{
    for (const sn_route_table *table = sn_route_tables; table->name; table++)
        for (const sn_api_route *route = table->routes; route->method; route++)
            printf("%s %s %s %s\n", route->method, route->path, sn_role_name(route->role),
                   route->name);
    return 0;
}
