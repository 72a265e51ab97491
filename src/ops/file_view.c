#include "ops/file_view.h"

sn_status sn_file_view_take(sn_file_view *view, sn_head *head, const sn_live_file_list *data,
                            sn_error *err)
{
    view->snapshot = sn_live_files_share(head->files);
    view->starts = sn_calloc(data->count + 1, sizeof *view->starts);
    for (size_t i = 0; i < data->count; i++) {
        const sn_live_file *file = sn_live_files_same(head->files, data->items[i]);
        if (!file)
            return sn_fail(err, SN_CONFLICT, "another writer removed %s", data->items[i]->path);
        const char *doubt = sn_delete_index_doubt(head->index, file);
        if (doubt)
            return sn_fail(err, SN_UNSUPPORTED, "%s is left alone: %s", file->path, doubt);
        SN_VEC_PUSH(&view->data, file);
        sn_delete_index_find(head->index, &file, 1, SN_DELETES_BY_POSITION, SIZE_MAX,
                             &view->position);
        view->starts[i + 1] = view->position.count;
    }
    sn_delete_index_find(head->index, view->data.items, view->data.count, SN_DELETES_BY_EQUALITY,
                         SIZE_MAX, &view->equality);
    return SN_OK;
}

void sn_file_view_clear(sn_file_view *view)
{
    SN_VEC_CLEAR(&view->data);
    SN_VEC_CLEAR(&view->equality);
    SN_VEC_CLEAR(&view->position);
    free(view->starts);
    sn_live_files_free(view->snapshot);
    *view = (sn_file_view){0};
}
