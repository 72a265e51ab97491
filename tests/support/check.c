#include "support/check.h"

#include "base/alloc.h"
#include "base/random.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>

void check_status(sn_status actual, sn_status expected, const char *text, const sn_error *err,
                  const char *file, int line)
{
    if (actual == expected && (!text || strstr(err->message, text)))
        return;
    print_error("expected status %d (%s), got %d (%s)\n", expected, text ? text : "", actual,
                actual == SN_OK ? "" : err->message);
    _fail(file, line);
}

int scratch_setup(void **state)
{
    const char *parent = getenv("TMPDIR");
    *state = sn_strf("%s/sinter-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int scratch_teardown(void **state)
{
    int result = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

uint64_t test_seed(void)
{
    const char *text = getenv("SINTER_SEED");
    uint64_t seed = text ? strtoull(text, NULL, 10) : sn_random_u64();
    print_message("SINTER_SEED=%" PRIu64 "\n", seed);
    return seed;
}
