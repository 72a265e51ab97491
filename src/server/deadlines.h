/*
 * server/deadlines.h: hangs up on clients that are late. The HTTP library only times silence, which
 * a client can break with one byte now and then. Thread-safe.
 */
#ifndef SN_SERVER_DEADLINES_H
#define SN_SERVER_DEADLINES_H

#include "base/env.h"

#define SN_NO_DEADLINE INT64_MAX

typedef struct sn_deadlines sn_deadlines;
typedef struct sn_deadline sn_deadline;

SN_MUST_USE sn_status sn_deadlines_start(const sn_env *env, sn_deadlines **out, sn_error *err);

/* Once every socket has been removed. */
void sn_deadlines_free(sn_deadlines *deadlines);

/* Starts with no deadline. Remove it before the socket is closed, as its number is then reused. */
sn_deadline *sn_deadlines_add(sn_deadlines *deadlines, int socket);
void sn_deadlines_remove(sn_deadlines *deadlines, sn_deadline *deadline);

/* From now. The socket is shut down within a second after that, unless this is called again. */
void sn_deadline_set(sn_deadline *deadline, int64_t allowed_ms);

#endif
