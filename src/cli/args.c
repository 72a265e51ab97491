#include "cli/args.h"

#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"

const sn_flag *sn_flag_find(const sn_flag *table, const char *name, size_t name_length)
{
    for (; table && table->name; table++)
        if (sn_slice_equal(sn_slice_str(table->name), sn_slice_of(name, name_length)))
            return table;
    return NULL;
}

static const sn_flag *find_declared(const sn_args *args, const char *name, size_t name_length)
{
    const sn_flag *flag = sn_flag_find(args->tables[1], name, name_length);
    return flag ? flag : sn_flag_find(args->tables[0], name, name_length);
}

/* Only the name is quoted: the value may be a secret. */
static sn_status fail_unknown(const sn_args *args, const char *name, size_t length, sn_error *err)
{
    sn_suggestion nearest = {.typed = sn_slice_of(name, length)};
    for (size_t i = 0; i < SN_COUNT_OF(args->tables); i++)
        for (const sn_flag *flag = args->tables[i]; flag && flag->name; flag++)
            sn_suggestion_offer(&nearest, flag->name);
    if (nearest.best)
        return sn_fail(err, SN_INVALID, "unknown flag --%.*s; did you mean --%s?", (int)length,
                       name, nearest.best);
    return sn_fail(err, SN_INVALID, "unknown flag --%.*s", (int)length, name);
}

static sn_status check_choice(const sn_flag *flag, const char *text, sn_error *err)
{
    for (const char *at = flag->value_name; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        if (sn_slice_equal(sn_slice_of(at, length), sn_slice_str(text)))
            return SN_OK;
        at += length;
    }
    return sn_fail(err, SN_INVALID, "'%.100s' is not one of %s", text, flag->value_name);
}

static sn_status parse_value(sn_flag_value *value, sn_error *err)
{
    const sn_flag *flag = value->flag;
    sn_formatted (*format)(int64_t) = sn_format_count;
    switch (flag->kind) {
    case SN_FLAG_SWITCH:
        return SN_OK;
    case SN_FLAG_TEXT:
    case SN_FLAG_LIST:
        return *value->text ? SN_OK : sn_fail(err, SN_INVALID, "the value is empty");
    case SN_FLAG_CHOICE:
        return check_choice(flag, value->text, err);
    case SN_FLAG_NUMBER:
        SN_TRY(sn_parse_int(value->text, &value->number, err));
        break;
    case SN_FLAG_SIZE:
        SN_TRY(sn_parse_size(value->text, &value->number, err));
        format = sn_format_size;
        break;
    case SN_FLAG_DURATION:
        SN_TRY(sn_parse_duration(value->text, &value->number, err));
        format = sn_format_duration;
        break;
    }
    if (value->number < flag->min)
        return sn_fail(err, SN_INVALID, "'%.100s' is below the minimum of %s", value->text,
                       format(flag->min).text);
    return SN_OK;
}

/* Reads the flag at argv[*index], and advances past its value if that is a separate word. */
static sn_status parse_flag(sn_args *args, int argc, char *const *argv, int *index, sn_error *err)
{
    const char *name = argv[*index] + 2;
    size_t length = strcspn(name, "=");
    sn_flag_value value = {find_declared(args, name, length),
                           name[length] ? name + length + 1 : NULL, 0};
    const sn_flag *flag = value.flag;
    if (!flag)
        return fail_unknown(args, name, length, err);

    if (flag->kind == SN_FLAG_SWITCH) {
        if (value.text)
            return sn_fail(err, SN_INVALID, "--%s takes no value", flag->name);
        value.text = "";
    } else if (!value.text) {
        if (*index + 1 == argc || sn_starts_with(argv[*index + 1], "--"))
            return sn_fail(err, SN_INVALID, "--%s needs a value (%s)", flag->name,
                           flag->value_name);
        value.text = argv[++*index];
    }

    const char *earlier = sn_args_text(args, flag->name);
    if (earlier && flag->kind != SN_FLAG_LIST && strcmp(earlier, value.text) != 0)
        return sn_fail(err, SN_INVALID, "--%s is given twice, with different values", flag->name);
    SN_TRY(sn_context(err, parse_value(&value, err), "--%s", flag->name));
    SN_VEC_PUSH(&args->values, value);
    return SN_OK;
}

sn_status sn_args_parse(sn_args *args, const sn_flag *common, const sn_flag *own, int argc,
                        char *const *argv, sn_error *err)
{
    *args = (sn_args){.tables = {common, own}};
    bool flags_ended = false;
    for (int i = 0; i < argc; i++) {
        const char *word = argv[i];
        if (flags_ended || word[0] != '-' || word[1] == '\0')
            SN_VEC_PUSH(&args->positional, word);
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (word[1] == '-')
            SN_TRY(parse_flag(args, argc, argv, &i, err));
        else
            return sn_fail(err, SN_INVALID, "unknown flag %.*s; flags start with two dashes",
                           (int)strcspn(word, "="), word);
    }
    return SN_OK;
}

void sn_args_clear(sn_args *args)
{
    SN_VEC_CLEAR(&args->values);
    SN_VEC_CLEAR(&args->positional);
}

static const sn_flag_value *find_value(const sn_args *args, const char *name, size_t index)
{
    const sn_flag *flag = find_declared(args, name, strlen(name));
    SN_ASSERT(flag);
    for (size_t i = 0; i < args->values.count; i++)
        if (args->values.items[i].flag == flag && index-- == 0)
            return &args->values.items[i];
    return NULL;
}

bool sn_args_has(const sn_args *args, const char *name)
{
    return find_value(args, name, 0) != NULL;
}

const char *sn_args_text(const sn_args *args, const char *name)
{
    return sn_args_item(args, name, 0);
}

int64_t sn_args_number(const sn_args *args, const char *name, int64_t fallback)
{
    const sn_flag_value *value = find_value(args, name, 0);
    return value ? value->number : fallback;
}

const char *sn_args_item(const sn_args *args, const char *name, size_t index)
{
    const sn_flag_value *value = find_value(args, name, index);
    return value ? value->text : NULL;
}
