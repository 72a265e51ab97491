#include "ops/op.h"

#include "catalog/catalog.h"

#define LISTED_FILE_BYTES 1024 /* What one listed file takes as JSON values. */
#define LIST_SHARE_OF_MEMORY 4

void sn_op_list_file(const sn_op *op, const char *action, sn_file_kind kind, const char *path,
                     int64_t size_bytes)
{
    json_t *files = sn_json_ensure_array(op->receipt, "files");
    size_t limit_bytes = op->env->budget ? op->env->budget->limit_bytes : SIZE_MAX;
    if (json_array_size(files) >= limit_bytes / LIST_SHARE_OF_MEMORY / LISTED_FILE_BYTES) {
        sn_json_add_int(op->receipt, "unlisted_files", 1);
        return;
    }
    json_array_append_new(files, json_pack("{so sI ss ss}", "path", sn_json_text(path),
                                           "size_bytes", (json_int_t)size_bytes, "kind",
                                           sn_file_kind_name(kind), "action", action));
}
