/* base/status.h: how every fallible call reports its result. */
#ifndef SN_BASE_STATUS_H
#define SN_BASE_STATUS_H

typedef enum sn_status {
    SN_OK = 0,
    SN_NOT_FOUND,
    SN_INVALID,     /* The user asked for something that makes no sense. */
    SN_CORRUPT,     /* The input breaks its format. */
    SN_UNSUPPORTED, /* The input is valid, but we cannot process it safely. */
    SN_OVER_BUDGET,
    SN_IO,
    SN_DENIED, /* Credentials are missing or refused. Never read this as "absent". */
    SN_CANCELLED,
    SN_CONFLICT,       /* The commit certainly did not apply. */
    SN_COMMIT_UNKNOWN, /* The commit may have applied. */
} sn_status;

/* Owned by the caller, usually on its stack. Meaningful only after a failure. */
typedef struct sn_error {
    char message[1024];
} sn_error;

#define SN_MUST_USE __attribute__((warn_unused_result))
#define SN_PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define SN_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SN_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SN_COMPARE(a, b) (((a) > (b)) - ((a) < (b))) /* -1, 0 or 1. */

/* A function that is compiled again for each constant size, so that copies become single moves. */
#define SN_FOR_EACH_SIZE static inline __attribute__((always_inline))

/* Sets the message. Never allocates. The arguments may point into `err`. */
void sn_error_set(sn_error *err, const char *fmt, ...) SN_PRINTF(2, 3);

/* Sets the message and yields `status`. A macro, so that compilers see which status it is. */
#define sn_fail(err, status, ...) (sn_error_set((err), __VA_ARGS__), (sn_status)(status))

/* Sets "<message>: <strerror>" and returns SN_NOT_FOUND, SN_DENIED or SN_IO. */
SN_MUST_USE sn_status sn_fail_errno(sn_error *err, int errnum, const char *fmt, ...)
    SN_PRINTF(3, 4);

/* Puts context before the message and returns `status`. Does nothing for SN_OK. */
SN_MUST_USE sn_status sn_context(sn_error *err, sn_status status, const char *fmt, ...)
    SN_PRINTF(3, 4);

/* Returns on failure, so use it only while the function owns nothing. */
#define SN_TRY(call)                \
    do {                            \
        sn_status sn_try_ = (call); \
        if (sn_try_ != SN_OK)       \
            return sn_try_;         \
    } while (0)

/* Sets the local `status` and jumps to `done` on failure, for functions that own something. */
#define SN_CHECK(call)       \
    do {                     \
        status = (call);     \
        if (status != SN_OK) \
            goto done;       \
    } while (0)

/* Drops a status on purpose. Say why beside it. */
#define SN_IGNORE(call) ((void)((call) == SN_OK))

_Noreturn void sn_abort(const char *file, int line, const char *what);

/* For our own bugs, never for bytes from a file or socket. Active in every build. */
#define SN_ASSERT(condition) ((condition) ? (void)0 : sn_abort(__FILE__, __LINE__, #condition))

#endif
