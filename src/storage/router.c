/* Picks the backend for each path. */
#include "storage/local.h"

sn_status sn_storage_open(const sn_env *env, const json_t *properties, sn_storage **out,
                          sn_error *err)
{
    (void)properties;
    (void)err;
    *out = sn_local_storage_new(env);
    return SN_OK;
}
