/* storage/local.h: the file system, as `/x`, `x`, `file:/x` or `file:///x`. */
#ifndef SN_STORAGE_LOCAL_H
#define SN_STORAGE_LOCAL_H

#include "storage/storage.h"

sn_storage *sn_local_storage_new(const sn_env *env);

#endif
