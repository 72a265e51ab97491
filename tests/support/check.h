/* support/check.h: cmocka, assertions on sn_status, and scratch folders. */
#ifndef SN_TESTS_CHECK_H
#define SN_TESTS_CHECK_H

#include "base/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Both expect a local `sn_error err`. */
#define assert_ok(call) check_status((call), SN_OK, NULL, &err, __FILE__, __LINE__)
#define assert_fails(call, status, text) \
    check_status((call), (status), (text), &err, __FILE__, __LINE__)

void check_status(sn_status actual, sn_status expected, const char *text, const sn_error *err,
                  const char *file, int line);

/* cmocka fixtures: `*state` becomes the path of an empty folder. */
int scratch_setup(void **state);
int scratch_teardown(void **state);

/* $SINTER_SEED, or a random one. Printed, so that a failure can be repeated. */
uint64_t test_seed(void);

#endif
