#include "storage/storage.h"

#include "base/text.h"

sn_status sn_storage_write_all(sn_storage *storage, const char *path, sn_slice bytes, sn_error *err)
{
    sn_output *output;
    SN_TRY(storage->ops->create(storage, path, &output, err));
    sn_status status = output->write(output, bytes, err);
    if (status == SN_OK)
        status = output->finish(output, err);
    sn_output_close(output);
    return status;
}

static sn_status stop_at_first_file(void *context, const sn_file_info *file, sn_error *err)
{
    *(bool *)context = true;
    return sn_fail(err, SN_CANCELLED, "stopped at %s", file->path);
}

static sn_status probe_prefix(sn_storage *storage, const char *prefix, sn_error *err)
{
    bool found = false;
    sn_status status = storage->ops->list(storage, prefix, stop_at_first_file, &found, err);
    if (found)
        return SN_OK;
    return status == SN_OK ? sn_fail(err, SN_NOT_FOUND, "there is no file under %s", prefix)
                           : status;
}

sn_status sn_storage_probe(sn_storage *storage, const char *path, sn_error *err)
{
    if (sn_ends_with(path, "/"))
        return probe_prefix(storage, path, err);

    sn_input *input;
    SN_TRY(storage->ops->open(storage, path, &input, err));
    uint8_t byte;
    sn_status status = input->read_at(input, 0, 1, &byte, err);
    sn_input_close(input);
    return status == SN_CORRUPT ? SN_OK : status; /* An empty file is readable too. */
}

sn_status sn_storage_list_uploads(sn_storage *storage, const char *prefix, sn_upload_fn visit,
                                  void *context, sn_error *err)
{
    if (!storage->ops->list_uploads)
        return SN_OK;
    return storage->ops->list_uploads(storage, prefix, visit, context, err);
}

sn_status sn_storage_abort_upload(sn_storage *storage, const sn_upload_info *upload, sn_error *err)
{
    return storage->ops->abort_upload ? storage->ops->abort_upload(storage, upload, err) : SN_OK;
}

sn_status sn_storage_is_versioned(sn_storage *storage, const char *path, bool *out, sn_error *err)
{
    *out = false;
    return storage->ops->is_versioned ? storage->ops->is_versioned(storage, path, out, err) : SN_OK;
}

void sn_storage_close(sn_storage *storage)
{
    if (storage)
        storage->ops->close(storage);
}

void sn_input_close(sn_input *input)
{
    if (input)
        input->close(input);
}

void sn_output_close(sn_output *output)
{
    if (output)
        output->close(output);
}
