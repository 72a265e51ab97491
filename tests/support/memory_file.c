#include "support/memory_file.h"

static sn_status read_at(sn_input *base, int64_t offset, size_t size_bytes, void *out,
                         sn_error *err)
{
    sn_cursor in = sn_cursor_of(((memory_input *)base)->bytes);
    sn_slice before;
    SN_TRY(sn_cursor_read(&in, (size_t)offset, &before, err));
    return sn_cursor_copy(&in, size_bytes, out, err);
}

memory_input memory_input_of(sn_slice bytes)
{
    return (memory_input){{.read_at = read_at}, bytes};
}

static sn_status append(sn_output *base, sn_slice bytes, sn_error *err)
{
    return sn_buffer_append(((memory_output *)base)->bytes, bytes.data, bytes.size, err);
}

memory_output memory_output_to(sn_buffer *bytes)
{
    return (memory_output){{.write = append}, bytes};
}
