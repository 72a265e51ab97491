#include "base/folders.h"

#include "base/alloc.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

sn_status sn_make_folders(const char *path, mode_t mode, sn_error *err)
{
    sn_status status = SN_OK;
    size_t length = strlen(path);
    for (size_t end = 1; end <= length && status == SN_OK; end++) {
        if (end < length && path[end] != '/')
            continue;
        char *folder = sn_strndup(path, end);
        if (mkdir(folder, mode) != 0 && errno != EEXIST)
            status = sn_fail_errno(err, errno, "cannot create the folder %s", folder);
        free(folder);
    }
    return status;
}
