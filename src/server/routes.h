/* server/routes.h: the tables that make up the API. */
#ifndef SN_SERVER_ROUTES_H
#define SN_SERVER_ROUTES_H

#include "server/route.h"

typedef struct sn_route_table {
    const char *name; /* NULL ends the list. */
    const sn_api_route *routes;
} sn_route_table;

extern const sn_route_table sn_route_tables[];

/* NULL if there is none. */
const sn_api_route *sn_route_named(const char *name);

#endif
