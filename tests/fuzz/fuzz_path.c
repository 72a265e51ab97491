/* Reads the input as a file's path. Spellings of one file must never look like two to a sweep. */
#include "base/alloc.h"
#include "storage/spelling.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = sn_strndup(data, size);
    sn_text unified = {0}, restored = {0}, loose = {0}, scratch = {0};
    uint8_t code = sn_path_unify(path, &unified);
    sn_path_restore(sn_text_str(&unified), code, &restored);
    SN_ASSERT(strcmp(sn_text_str(&restored), path) == 0);

    sn_path_loosen(path, &loose);
    SN_ASSERT(strlen(loose.data) == loose.size && !strstr(loose.data, "//"));
    const char *slash = strrchr(loose.data, '/');
    if (slash)
        SN_ASSERT(sn_slice_equal(sn_path_loose_name(path, &scratch), sn_slice_str(slash + 1)));

    char *prefix = sn_path_prefix(path), *below = sn_strf("%sx", prefix);
    char *escaping = sn_strf("%s../x", prefix);
    SN_ASSERT(!sn_path_is_within(escaping, path));
    SN_ASSERT(sn_path_is_within(below, path));

    free(escaping);
    free(below);
    free(prefix);
    sn_text_clear(&scratch);
    sn_text_clear(&loose);
    sn_text_clear(&restored);
    sn_text_clear(&unified);
    free(path);
    return 0;
}
