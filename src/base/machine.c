#include "base/machine.h"

#include "base/alloc.h"
#include "base/text.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The file's number at `index`. Zero stands for a missing file, "max" and -1 alike: no limit. */
static int64_t read_number(const char *folder, const char *name, int index)
{
    char line[128] = "";
    char *path = sn_strf("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return 0;
    char *at = fgets(line, sizeof line, file);
    fclose(file);
    int64_t number = 0;
    for (int i = 0; at && i <= index; i++)
        number = strtoll(at, &at, 10);
    return SN_MAX(number, 0);
}

static int64_t tighter(int64_t a, int64_t b)
{
    return a && b ? SN_MIN(a, b) : a + b;
}

/* A limit on any ancestor of our version 2 control group binds us too. */
static int64_t tightest_limit(int64_t (*limit_of)(const char *folder))
{
    char line[1024], folder[sizeof CGROUP_ROOT + sizeof line] = CGROUP_ROOT;
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file))
        if (sn_starts_with(line, "0::"))
            snprintf(folder, sizeof folder, CGROUP_ROOT "%.*s", (int)strcspn(line + 3, "\n"),
                     line + 3);
    if (file)
        fclose(file);

    int64_t limit = 0;
    for (; sn_starts_with(folder, CGROUP_ROOT); *strrchr(folder, '/') = '\0')
        limit = tighter(limit, limit_of(folder));
    return limit;
}

static int64_t quota_in_cores(int64_t quota_us, int64_t period_us)
{
    return period_us ? (quota_us + period_us - 1) / period_us : 0;
}

static int64_t core_limit(const char *folder)
{
    return tighter(
        quota_in_cores(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1)),
        quota_in_cores(read_number(folder, "cpu/cpu.cfs_quota_us", 0),
                       read_number(folder, "cpu/cpu.cfs_period_us", 0)));
}

static int64_t memory_limit(const char *folder)
{
    return tighter(read_number(folder, "memory.max", 0),
                   read_number(folder, "memory/memory.limit_in_bytes", 0));
}

size_t sn_machine_cores(void)
{
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)tighter(SN_MAX(cores, 1), tightest_limit(core_limit));
}

int64_t sn_machine_memory_bytes(void)
{
    return tighter(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), tightest_limit(memory_limit));
}
