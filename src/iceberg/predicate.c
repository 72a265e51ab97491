/* A recursive-descent parser. Each rule takes `negated`, and builds its own negation if so. */
#include "iceberg/predicate.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

typedef struct parser {
    sn_arena *arena;
    const char *at; /* Never at white space. */
    int depth;
} parser;

static void advance(parser *in, size_t length)
{
    in->at += length;
    in->at += strspn(in->at, " \t\r\n");
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

/* Takes a keyword, in any case, or a symbol. */
static bool take(parser *in, const char *token)
{
    size_t length = strlen(token);
    if (strncasecmp(in->at, token, length) != 0 ||
        (is_word_byte(token[0]) && is_word_byte(in->at[length])))
        return false;
    advance(in, length);
    return true;
}

static sn_status expected(const parser *in, const char *what, sn_error *err)
{
    if (!*in->at)
        return sn_fail(err, SN_INVALID, "expected %s at the end", what);
    return sn_fail(err, SN_INVALID, "expected %s at \"%.40s\"", what, in->at);
}

static sn_status need(parser *in, const char *token, sn_error *err)
{
    return take(in, token) ? SN_OK : expected(in, token, err);
}

/* A quote inside is doubled, or follows a backslash. Other backslashes stay, for LIKE. */
static sn_status take_quoted(parser *in, sn_text *out, sn_error *err)
{
    char quote = *in->at;
    for (const char *at = in->at + 1; *at; at++) {
        if (*at == quote && at[1] != quote) {
            advance(in, (size_t)(at + 1 - in->at));
            return SN_OK;
        }
        at += *at == quote || (*at == '\\' && quote != '`' && (at[1] == quote || at[1] == '\\'));
        sn_text_putc(out, *at);
    }
    return expected(in, "a closing quote for the text", err);
}

static const char *keep_text(parser *in, sn_text *text)
{
    const char *kept = sn_arena_strdup(in->arena, sn_text_str(text));
    sn_text_clear(text);
    return kept;
}

static sn_status take_name_part(parser *in, sn_text *name, sn_error *err)
{
    if (*in->at == '`' || *in->at == '"')
        return take_quoted(in, name, err);
    size_t length = 0;
    while (is_word_byte(in->at[length]))
        length++;
    if (length == 0)
        return expected(in, "a column", err);
    sn_text_append(name, in->at, length);
    advance(in, length);
    return SN_OK;
}

static sn_status parse_column(parser *in, const char **out, sn_error *err)
{
    sn_text name = {0};
    sn_status status;
    while ((status = take_name_part(in, &name, err)) == SN_OK && take(in, "."))
        sn_text_putc(&name, '.');
    *out = keep_text(in, &name);
    if (status == SN_OK && *in->at == '(')
        return sn_fail(err, SN_INVALID,
                       "functions such as %.40s() are not supported; compare the column itself, or "
                       "a partition field by its name",
                       *out);
    return status;
}

static bool take_number(parser *in, const char **out)
{
    const char *end = in->at + (*in->at == '-' || *in->at == '+');
    size_t digits = strspn(end, "0123456789.");
    if (digits == 0)
        return false;
    end += digits;
    if (*end == 'e' || *end == 'E')
        end += 1 + strspn(end + 1, "+-0123456789");
    *out = sn_arena_strndup(in->arena, in->at, (size_t)(end - in->at));

    parser rest = {.at = end};
    if (!take(&rest, "L") && !take(&rest, "BD") && is_word_byte(*end)) /* Spark's suffixes. */
        return false;
    advance(in, (size_t)(rest.at - in->at));
    return true;
}

/* The column's type decides how a literal is read, so its own stated type adds nothing. */
static void skip_type_name(parser *in)
{
    static const char *const names[] = {"DATE",          "TIME",          "TIMESTAMP",
                                        "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMPTZ",
                                        "DECIMAL",       "UUID"};
    for (size_t i = 0; i < SN_COUNT_OF(names); i++) {
        parser rest = *in;
        if (take(&rest, names[i]) && (*rest.at == '\'' || *rest.at == '"'))
            *in = rest;
    }
}

static sn_status parse_literal(parser *in, sn_literal **out, sn_error *err)
{
    sn_literal *literal = *out = SN_ARENA_NEW(in->arena, sn_literal, 1);
    if (take_number(in, &literal->text))
        return SN_OK;
    bool is_true = take(in, "TRUE");
    if (is_true || take(in, "FALSE")) {
        literal->text = is_true ? "true" : "false";
        return SN_OK;
    }
    if (take(in, "NULL"))
        return sn_fail(err, SN_INVALID, "nothing compares with NULL; use IS NULL or IS NOT NULL");

    bool is_hex = strncasecmp(in->at, "X'", 2) == 0;
    in->at += is_hex;
    skip_type_name(in);
    if (*in->at != '\'' && *in->at != '"')
        return expected(in, "a number or a quoted value", err);
    sn_text text = {0};
    sn_status status = take_quoted(in, &text, err);
    literal->form = is_hex ? SN_LITERAL_HEX : SN_LITERAL_QUOTED;
    literal->text = keep_text(in, &text);
    return status;
}

static sn_predicate *new_node(parser *in, sn_operator op, bool negated, const char *column,
                              sn_literal *literal)
{
    sn_predicate *node = SN_ARENA_NEW(in->arena, sn_predicate, 1);
    *node = (sn_predicate){.op = (sn_operator)(op ^ negated),
                           .column = column,
                           .literals = literal,
                           .literal_count = literal != NULL};
    return node;
}

static bool take_comparison(parser *in, bool mirrored, sn_operator *out)
{
    static const struct {
        const char *symbol;
        sn_operator op, mirror;
    } comparisons[] = {
        {"<=", SN_OP_LESS_OR_EQUAL, SN_OP_GREATER_OR_EQUAL},
        {">=", SN_OP_GREATER_OR_EQUAL, SN_OP_LESS_OR_EQUAL},
        {"<>", SN_OP_NOT_IN, SN_OP_NOT_IN},
        {"!=", SN_OP_NOT_IN, SN_OP_NOT_IN},
        {"==", SN_OP_IN, SN_OP_IN},
        {"=", SN_OP_IN, SN_OP_IN},
        {"<", SN_OP_LESS, SN_OP_GREATER},
        {">", SN_OP_GREATER, SN_OP_LESS},
    };
    for (size_t i = 0; i < SN_COUNT_OF(comparisons); i++) {
        if (take(in, comparisons[i].symbol)) {
            *out = mirrored ? comparisons[i].mirror : comparisons[i].op;
            return true;
        }
    }
    return false;
}

static sn_status parse_in_list(parser *in, sn_predicate *node, sn_error *err)
{
    SN_TRY(need(in, "(", err));
    sn_literal **link = &node->literals;
    do {
        SN_TRY(parse_literal(in, link, err));
        link = &(*link)->next;
        node->literal_count++;
    } while (take(in, ","));
    return need(in, ")", err);
}

static sn_status parse_between(parser *in, const char *column, bool negated, sn_predicate **out,
                               sn_error *err)
{
    sn_literal *low;
    sn_literal *high;
    SN_TRY(parse_literal(in, &low, err));
    SN_TRY(need(in, "AND", err));
    SN_TRY(parse_literal(in, &high, err));
    *out = new_node(in, SN_OP_AND, negated, NULL, NULL);
    (*out)->operands = new_node(in, SN_OP_GREATER_OR_EQUAL, negated, column, low);
    (*out)->operands->next = new_node(in, SN_OP_LESS_OR_EQUAL, negated, column, high);
    return SN_OK;
}

static sn_status parse_like(parser *in, const char *column, bool negated, sn_predicate **out,
                            sn_error *err)
{
    sn_literal *pattern;
    SN_TRY(parse_literal(in, &pattern, err));
    sn_text prefix = {0};
    const char *at = pattern->text;
    for (; *at && *at != '%' && *at != '_'; at++) {
        at += *at == '\\' && at[1];
        sn_text_putc(&prefix, *at);
    }
    pattern->text = keep_text(in, &prefix);
    if (*at && strcmp(at, "%") != 0)
        return sn_fail(err, SN_INVALID,
                       "LIKE takes only a prefix, as in 'abc%%'; write \\_ and \\%% for those "
                       "characters themselves");
    *out = new_node(in, *at ? SN_OP_STARTS_WITH : SN_OP_IN, negated, column, pattern);
    return SN_OK;
}

static sn_status parse_is(parser *in, const char *column, bool negated, sn_predicate **out,
                          sn_error *err)
{
    negated ^= take(in, "NOT");
    bool is_null = take(in, "NULL");
    if (!is_null && !take(in, "NAN"))
        return expected(in, "NULL or NAN", err);
    *out = new_node(in, is_null ? SN_OP_IS_NULL : SN_OP_IS_NAN, negated, column, NULL);
    return SN_OK;
}

static bool ends_condition(parser in)
{
    return !*in.at || *in.at == ')' || take(&in, "AND") || take(&in, "OR");
}

static sn_status parse_test(parser *in, const char *column, bool negated, sn_predicate **out,
                            sn_error *err)
{
    sn_operator op;
    if (take_comparison(in, false, &op)) {
        sn_literal *literal;
        SN_TRY(parse_literal(in, &literal, err));
        *out = new_node(in, op, negated, column, literal);
        return SN_OK;
    }
    if (ends_condition(*in)) { /* A boolean column on its own. */
        sn_literal *literal = SN_ARENA_NEW(in->arena, sn_literal, 1);
        literal->text = "true";
        *out = new_node(in, SN_OP_IN, negated, column, literal);
        return SN_OK;
    }
    if (take(in, "IS"))
        return parse_is(in, column, negated, out, err);
    negated ^= take(in, "NOT");
    if (take(in, "BETWEEN"))
        return parse_between(in, column, negated, out, err);
    if (take(in, "LIKE"))
        return parse_like(in, column, negated, out, err);
    if (!take(in, "IN"))
        return expected(in, "a comparison, IN, BETWEEN, LIKE or IS", err);
    *out = new_node(in, SN_OP_IN, negated, column, NULL);
    return parse_in_list(in, *out, err);
}

/* TRUE, FALSE, or a comparison such as `5 < x`. */
static sn_status parse_after_literal(parser *in, sn_literal *literal, bool negated,
                                     sn_predicate **out, sn_error *err)
{
    sn_operator op;
    const char *column;
    if (take_comparison(in, true, &op)) {
        SN_TRY(parse_column(in, &column, err));
        *out = new_node(in, op, negated, column, literal);
        return SN_OK;
    }
    if (literal->form != SN_LITERAL_BARE || !isalpha((unsigned char)*literal->text))
        return expected(in, "a comparison", err);
    *out = new_node(in, strcmp(literal->text, "true") == 0 ? SN_OP_AND : SN_OP_OR, negated, NULL,
                    NULL);
    return SN_OK;
}

static sn_status parse_chain(parser *in, sn_operator op, bool negated, sn_predicate **out,
                             sn_error *err);

static sn_status parse_condition(parser *in, bool negated, sn_predicate **out, sn_error *err)
{
    while (take(in, "NOT"))
        negated = !negated;
    if (take(in, "(")) {
        if (++in->depth > SN_PREDICATE_MAX_DEPTH)
            return sn_fail(err, SN_INVALID, "parentheses are nested more than %d deep",
                           SN_PREDICATE_MAX_DEPTH);
        SN_TRY(parse_chain(in, SN_OP_OR, negated, out, err));
        in->depth--;
        return need(in, ")", err);
    }

    /* Double quotes make a name to PyIceberg and a string to Spark: here, first is a name. */
    parser rest = *in;
    sn_literal *literal;
    if (*in->at != '"' && parse_literal(&rest, &literal, err) == SN_OK) {
        *in = rest;
        return parse_after_literal(in, literal, negated, out, err);
    }
    const char *column;
    SN_TRY(parse_column(in, &column, err));
    return parse_test(in, column, negated, out, err);
}

/* Conditions joined by AND, or such chains joined by OR. */
static sn_status parse_chain(parser *in, sn_operator op, bool negated, sn_predicate **out,
                             sn_error *err)
{
    *out = new_node(in, op, negated, NULL, NULL);
    sn_predicate **link = &(*out)->operands;
    do {
        SN_TRY(op == SN_OP_OR ? parse_chain(in, SN_OP_AND, negated, link, err)
                              : parse_condition(in, negated, link, err));
        link = &(*link)->next;
    } while (take(in, op == SN_OP_OR ? "OR" : "AND"));
    return SN_OK;
}

sn_status sn_predicate_parse(sn_arena *arena, const char *text, sn_predicate **out, sn_error *err)
{
    parser in = {.arena = arena, .at = text};
    advance(&in, 0);
    SN_TRY(parse_chain(&in, SN_OP_OR, false, out, err));
    return *in.at ? expected(&in, "AND, OR or the end", err) : SN_OK;
}
