#include "base/spill.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct sn_spill {
    int fd;
    const char *folder;
    _Atomic int64_t size_bytes;
};

static sn_status fail_spill(const char *folder, int errnum, sn_error *err)
{
    sn_status status = sn_fail_errno(err, errnum, "cannot spill to %s", folder);
    return sn_fail(err, status == SN_NOT_FOUND ? SN_IO : status,
                   "%s; choose another folder with --spill-dir, or raise --memory-limit",
                   err->message);
}

sn_status sn_spill_open(const sn_env *env, sn_spill **out, sn_error *err)
{
    const char *folder = env->spill_dir ? env->spill_dir : getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    *out = NULL;
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        char *path = sn_strf("%s/sinter-spill-XXXXXX", folder);
        fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0)
            unlink(path);
        free(path);
    }
    if (fd < 0)
        return fail_spill(folder, errno, err);
    *out = SN_NEW(sn_spill);
    (*out)->fd = fd;
    (*out)->folder = folder;
    return SN_OK;
}

sn_status sn_spill_append(sn_spill *spill, sn_slice bytes, int64_t *offset, sn_error *err)
{
    *offset = atomic_fetch_add(&spill->size_bytes, (int64_t)bytes.size);
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count =
            pwrite(spill->fd, bytes.data + done, bytes.size - done, *offset + (int64_t)done);
        if (count < 0 && errno != EINTR)
            return fail_spill(spill->folder, errno, err);
        done += (size_t)SN_MAX(count, 0);
    }
    return SN_OK;
}

sn_status sn_spill_read(sn_spill *spill, int64_t offset, size_t size_bytes, void *out,
                        sn_error *err)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count =
            pread(spill->fd, (uint8_t *)out + done, size_bytes - done, offset + (int64_t)done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return fail_spill(spill->folder, count == 0 ? EIO : errno, err);
        done += (size_t)SN_MAX(count, 0);
    }
    return SN_OK;
}

sn_status sn_spill_load(sn_spill *spill, sn_spill_block block, sn_buffer *out, sn_error *err)
{
    SN_TRY(sn_buffer_resize(out, block.size_bytes, 1, err));
    return sn_spill_read(spill, block.offset, out->size, out->data, err);
}

void sn_spill_prefetch(sn_spill *spill, sn_spill_block block)
{
    posix_fadvise(spill->fd, block.offset, (off_t)block.size_bytes, POSIX_FADV_WILLNEED);
}

int64_t sn_spill_size_bytes(const sn_spill *spill)
{
    return spill ? atomic_load(&spill->size_bytes) : 0;
}

void sn_spill_close(sn_spill *spill)
{
    if (spill)
        close(spill->fd);
    free(spill);
}
