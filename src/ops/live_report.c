#include "ops/live_report.h"

void sn_list_live_files(const sn_op *op, const char *action, const sn_live_file_list *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const sn_live_file *file = files->items[i];
        sn_op_list_file(op, action, file->delete ? SN_FILE_DELETES : SN_FILE_DATA, file->path,
                        sn_live_file_content_bytes(file));
    }
}

void sn_account_live_files(const sn_op *op, const char *action, const char *name,
                           const sn_live_file_list *files)
{
    int64_t size_bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        size_bytes += sn_live_file_content_bytes(files->items[i]);
    sn_arena keys = {0};
    sn_json_set_int(op->receipt, sn_arena_strf(&keys, "%s_files", name), (int64_t)files->count);
    sn_json_set_int(op->receipt, sn_arena_strf(&keys, "%s_bytes", name), size_bytes);
    sn_arena_clear(&keys);
    if (op->dry_run)
        sn_list_live_files(op, action, files);
}
