#include "ops/op.h"

#include "catalog/catalog.h"

char *sn_op_source(const sn_op *op)
{
    return sn_strf("%s#%s", op->catalog->endpoint, op->catalog->name ? op->catalog->name : "");
}
