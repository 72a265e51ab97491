/* base/clock.h: time. Code that decides by the date asks an sn_clock, so that tests can set it. */
#ifndef SN_BASE_CLOCK_H
#define SN_BASE_CLOCK_H

#include <stdint.h>

typedef struct sn_clock {
    int64_t (*now_ms)(const struct sn_clock *self);
} sn_clock;

/* Milliseconds since 1970. A NULL clock is the system's. */
int64_t sn_clock_now_ms(const sn_clock *clock);

/* For durations and deadlines. */
int64_t sn_monotonic_ms(void);

/* Days since 1970-01-01 in the proleptic Gregorian calendar, and back. */
typedef struct sn_date {
    int64_t year;
    int month; /* 1 to 12 */
    int day;   /* 1 to 31 */
} sn_date;

int64_t sn_date_to_days(sn_date date);
sn_date sn_date_from_days(int64_t days);

/* Rounds towards minus infinity. `divisor` is positive. */
static inline int64_t sn_floor_div(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

#endif
