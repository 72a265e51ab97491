#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sn_error_set(sn_error *err, const char *fmt, ...)
{
    sn_error formatted;
    va_list args;
    va_start(args, fmt);
    vsnprintf(formatted.message, sizeof formatted.message, fmt, args);
    va_end(args);
    *err = formatted;
}

/* When both do not fit, the context is cut: the cause matters more. */
static void prepend(sn_error *err, const char *fmt, va_list args) SN_PRINTF(2, 0);
static void prepend(sn_error *err, const char *fmt, va_list args)
{
    char context[sizeof err->message];
    vsnprintf(context, sizeof context, fmt, args);
    int room = (int)(sizeof err->message - strlen(err->message)) - 3;
    if (room > 0)
        sn_error_set(err, "%.*s: %s", room, context, err->message);
}

sn_status sn_fail_errno(sn_error *err, int errnum, const char *fmt, ...)
{
    char scratch[128];
    sn_error_set(err, "%s", strerror_r(errnum, scratch, sizeof scratch));
    va_list args;
    va_start(args, fmt);
    prepend(err, fmt, args);
    va_end(args);
    if (errnum == ENOENT)
        return SN_NOT_FOUND;
    return errnum == EACCES || errnum == EPERM ? SN_DENIED : SN_IO;
}

sn_status sn_context(sn_error *err, sn_status status, const char *fmt, ...)
{
    if (status == SN_OK)
        return SN_OK;
    va_list args;
    va_start(args, fmt);
    prepend(err, fmt, args);
    va_end(args);
    return status;
}

void sn_abort(const char *file, int line, const char *what)
{
    fprintf(stderr, "sinter: internal error at %s:%d: %s\n", file, line, what);
    abort();
}
