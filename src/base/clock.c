#include "base/clock.h"

#include <time.h>

/* Years start in March here, which puts the leap day last, and repeat every 400 years. */
#define DAYS_PER_ERA 146097
#define DAYS_FROM_YEAR_0_TO_1970 719468

static int64_t read_ms(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t sn_clock_now_ms(const sn_clock *clock)
{
    return clock ? clock->now_ms(clock) : read_ms(CLOCK_REALTIME);
}

int64_t sn_monotonic_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

static int64_t days_before_year(int64_t year_of_era)
{
    return year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + year_of_era / 400;
}

static int days_before_month(int months_after_march)
{
    return (153 * months_after_march + 2) / 5;
}

int64_t sn_date_to_days(sn_date date)
{
    int64_t year = date.year - (date.month <= 2);
    int64_t era = sn_floor_div(year, 400);
    return era * DAYS_PER_ERA + days_before_year(year - era * 400) +
           days_before_month((date.month + 9) % 12) + date.day - 1 - DAYS_FROM_YEAR_0_TO_1970;
}

sn_date sn_date_from_days(int64_t days)
{
    int64_t era = sn_floor_div(days + DAYS_FROM_YEAR_0_TO_1970, DAYS_PER_ERA);
    int64_t day_of_era = days + DAYS_FROM_YEAR_0_TO_1970 - era * DAYS_PER_ERA;
    int64_t year = day_of_era / 365;
    year -= days_before_year(year) > day_of_era;
    int day_of_year = (int)(day_of_era - days_before_year(year));
    int month = (5 * day_of_year + 2) / 153;
    return (sn_date){era * 400 + year + (month >= 10), (month + 2) % 12 + 1,
                     day_of_year - days_before_month(month) + 1};
}
