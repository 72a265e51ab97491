/* cli/args.h: flags and arguments, declared in tables and checked before a command runs. */
#ifndef SN_CLI_ARGS_H
#define SN_CLI_ARGS_H

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum sn_flag_kind {
    SN_FLAG_SWITCH,
    SN_FLAG_TEXT,
    SN_FLAG_LIST,   /* Text that may be given several times. */
    SN_FLAG_CHOICE, /* One of the words in `value_name`, which '|' separates. */
    SN_FLAG_NUMBER,
    SN_FLAG_SIZE,     /* In bytes. */
    SN_FLAG_DURATION, /* In milliseconds. */
} sn_flag_kind;

/* A table of flags ends with `{0}`. */
typedef struct sn_flag {
    const char *name; /* Without the dashes. */
    sn_flag_kind kind;
    const char *value_name;
    const char *help;
    int64_t min; /* For numbers, sizes and durations. */
} sn_flag;

typedef struct sn_flag_value {
    const sn_flag *flag;
    const char *text;
    int64_t number;
} sn_flag_value;

/* Strings are borrowed from argv. */
typedef struct sn_args {
    const sn_flag *tables[2];
    SN_VEC(sn_flag_value) values;
    SN_VEC(const char *) positional;
} sn_args;

/*
 * Reads `--name value`, `--name=value` and arguments in any order; `--` ends the flags. Either
 * table may be NULL. Clear `args` even after a failure, which is SN_INVALID.
 */
SN_MUST_USE sn_status sn_args_parse(sn_args *args, const sn_flag *common, const sn_flag *own,
                                    int argc, char *const *argv, sn_error *err);
void sn_args_clear(sn_args *args);

/* NULL if the table has no such flag. */
const sn_flag *sn_flag_find(const sn_flag *table, const char *name, size_t name_length);

/* Asking for a flag that was not declared is a bug, and aborts. */
bool sn_args_has(const sn_args *args, const char *name);
const char *sn_args_text(const sn_args *args, const char *name); /* NULL if not given. */
int64_t sn_args_number(const sn_args *args, const char *name, int64_t fallback);

/* The list flag's value at `index`, or NULL past the end. */
const char *sn_args_item(const sn_args *args, const char *name, size_t index);

#endif
