#include "net/timestamp.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdio.h>
#include <time.h>

int64_t sn_timestamp_parse(const char *text)
{
    if (!text)
        return 0;
    struct tm fields = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &fields);
    if (!rest) {
        time_t seconds = curl_getdate(text, NULL);
        return SN_MAX(seconds, 0) * SN_SECOND_MS;
    }

    int64_t time_ms = timegm(&fields) * SN_SECOND_MS;
    if (*rest == '.')
        for (int64_t weight_ms = 100; isdigit((unsigned char)*++rest); weight_ms /= 10)
            time_ms += (*rest - '0') * weight_ms;
    struct tm zone = {0};
    if (!strptime(rest, "%z", &zone))
        return 0;
    time_ms -= zone.tm_gmtoff * SN_SECOND_MS;
    return SN_MAX(time_ms, 0);
}

static struct tm fields_of(int64_t epoch_ms)
{
    struct tm fields = {0};
    gmtime_r(&(time_t){epoch_ms / SN_SECOND_MS}, &fields);
    return fields;
}

sn_formatted sn_timestamp_http(int64_t epoch_ms)
{
    /* Not strftime's names, which follow the locale. */
    static const char days[][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    struct tm fields = fields_of(epoch_ms);
    sn_formatted out;
    size_t used = (size_t)snprintf(out.text, sizeof out.text, "%.3s, %02d %.3s ",
                                   days[fields.tm_wday], fields.tm_mday, months[fields.tm_mon]);
    strftime(out.text + used, sizeof out.text - used, "%Y %H:%M:%S GMT", &fields);
    return out;
}

sn_formatted sn_timestamp_compact(int64_t epoch_ms)
{
    struct tm fields = fields_of(epoch_ms);
    sn_formatted out;
    strftime(out.text, sizeof out.text, "%Y%m%dT%H%M%SZ", &fields);
    return out;
}
