/* base/folders.h: local folders of Sinter's own, as opposed to a table's. */
#ifndef SN_BASE_FOLDERS_H
#define SN_BASE_FOLDERS_H

#include "base/status.h"

#include <sys/types.h>

/* Creates the folder and any missing parents. */
SN_MUST_USE sn_status sn_make_folders(const char *path, mode_t mode, sn_error *err);

#endif
