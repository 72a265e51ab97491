/* iceberg/predicate.h: a SQL predicate as parsed, before it meets a schema. Private. */
#ifndef SN_ICEBERG_PREDICATE_H
#define SN_ICEBERG_PREDICATE_H

#include "base/arena.h"

#define SN_PREDICATE_MAX_DEPTH 100

/* There is no NOT: the parser pushes it down. Each operator's negation is its neighbour. */
typedef enum sn_operator {
    SN_OP_AND, /* Of no operands, true. */
    SN_OP_OR,  /* Of no operands, false. */
    SN_OP_LESS,
    SN_OP_GREATER_OR_EQUAL,
    SN_OP_GREATER,
    SN_OP_LESS_OR_EQUAL,
    SN_OP_IN,
    SN_OP_NOT_IN,
    SN_OP_IS_NULL,
    SN_OP_NOT_NULL,
    SN_OP_IS_NAN,
    SN_OP_NOT_NAN,
    SN_OP_STARTS_WITH,
    SN_OP_NOT_STARTS_WITH,
} sn_operator;

typedef enum sn_literal_form {
    SN_LITERAL_BARE, /* A number, TRUE or FALSE. */
    SN_LITERAL_QUOTED,
    SN_LITERAL_HEX,
} sn_literal_form;

typedef struct sn_literal {
    sn_literal_form form;
    const char *text;
    struct sn_literal *next;
} sn_literal;

typedef struct sn_predicate {
    sn_operator op;
    struct sn_predicate *operands; /* Of AND and OR, linked by `next`. */
    struct sn_predicate *next;
    const char *column; /* Of the other operators. */
    sn_literal *literals;
    size_t literal_count;
} sn_predicate;

/* `*out` lives in `arena`. SN_INVALID says what was expected, and where. */
SN_MUST_USE sn_status sn_predicate_parse(sn_arena *arena, const char *text, sn_predicate **out,
                                         sn_error *err);

#endif
