/* Decodes the deletion vector on stdin, which has argv[1] positions, and encodes it to stdout. */
#include "base/units.h"
#include "iceberg/deletion_vector.h"

#include <stdio.h>

static sn_status copy(const char *count_text, sn_error *err)
{
    sn_status status;
    sn_buffer in = {0}, out = {0};
    sn_roaring positions = {0};
    int64_t count;
    uint8_t block[BUFSIZ];
    SN_CHECK(sn_parse_int(count_text, &count, err));
    while (!feof(stdin) && !ferror(stdin))
        SN_CHECK(sn_buffer_append(&in, block, fread(block, 1, sizeof block, stdin), err));
    SN_CHECK(sn_deletion_vector_decode(sn_buffer_slice(&in), count, &positions, err));
    SN_CHECK(sn_deletion_vector_encode(&positions, &out, err));
    if (fwrite(out.data, 1, out.size, stdout) != out.size)
        status = sn_fail(err, SN_IO, "cannot write the vector");
done:
    sn_buffer_clear(&in);
    sn_buffer_clear(&out);
    sn_roaring_clear(&positions);
    return status;
}

int main(int argc, char **argv)
{
    sn_error err = {"usage: copy_deletion_vector COUNT"};
    if (argc == 2 && copy(argv[1], &err) == SN_OK)
        return 0;
    (void)fprintf(stderr, "%s\n", err.message);
    return 1;
}
