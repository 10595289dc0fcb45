/* JSON is nearly a subset of YAML. This takes libyaml's tokens and not its events, because its
 * parser refuses a key of over 1,024 characters, or one with its colon on the next line. An alias,
 * a tag or a deeper level is never the token that is expected, so reading stops there. */
#include "lib/formats/ranges_file.h"

#include "lib/base/unicode.h"

#include <float.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <yaml.h>

#define FORM "{\"tensor\": [min, max], ...}"
#define HEX "[[:xdigit:]]"
#define NOT_JSON "the ranges are not JSON of the form " FORM ": "

/* libyaml's buffers lie outside the job's arena, so the text gets a small share of its limit. */
enum { MEMORY_PER_BYTE = 64 };

typedef struct reader {
    qp_ctx *ctx;
    locale_t numbers;
    yaml_parser_t parser;
    yaml_token_t token; /* the next */
} reader;

static void release(void *argument)
{
    reader *r = argument;
    yaml_token_delete(&r->token);
    yaml_parser_delete(&r->parser);
}

static _Noreturn void fail_at(const reader *r, yaml_mark_t place, const char *problem)
{
    qp_fail_with_remedy(
        r->ctx, QP_ERR_INVALID_RANGES,
        QP_ADVICE("Put each name in quotes, and start any comment with # after a space"),
        NOT_JSON "line %zu, column %zu: %s", place.line + 1, place.column + 1, problem);
}

/* Moves on if the next token has this type. */
static bool take(reader *r, yaml_token_type_t type)
{
    if (r->token.type != type)
        return false;
    do {
        yaml_token_delete(&r->token);
        yaml_parser_scan(&r->parser, &r->token);
    } while (r->token.type == YAML_KEY_TOKEN);
    if (r->parser.error == YAML_MEMORY_ERROR)
        qp_fail_for_memory(r->ctx);
    if (r->parser.error == YAML_READER_ERROR)
        qp_fail_with_remedy(r->ctx, QP_ERR_INVALID_RANGES, QP_ADVICE("Save them as UTF-8 text"),
                            NOT_JSON "byte %zu: %s", r->parser.problem_offset, r->parser.problem);
    if (r->parser.error)
        fail_at(r, r->parser.problem_mark, r->parser.problem);
    return true;
}

static void expect(reader *r, yaml_token_type_t type, const char *problem)
{
    if (!take(r, type))
        fail_at(r, r->token.start_mark, problem);
}

static qp_str read_name(reader *r)
{
    const yaml_token_t *token = &r->token;
    if (token->type != YAML_SCALAR_TOKEN || token->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        fail_at(r, token->start_mark, "expected a tensor's name");
    qp_str text = { (const char *)token->data.scalar.value, token->data.scalar.length };
    qp_str name = qp_concat(r->ctx, text);
    take(r, YAML_SCALAR_TOKEN);
    expect(r, YAML_VALUE_TOKEN, "expected a colon");
    return name;
}

/* False if no scalar is next. One that is no number, such as null, counts as NaN. */
static bool take_number(reader *r, double *number)
{
    if (r->token.type != YAML_SCALAR_TOKEN)
        return false;
    char *end;
    *number = strtod_l((const char *)r->token.data.scalar.value, &end, r->numbers);
    if (strpbrk(end, "/#"))
        fail_at(r, r->token.start_mark, "expected a number");
    if (*end || r->token.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        *number = NAN;
    return take(r, YAML_SCALAR_TOKEN);
}

/* What is wrong with the range; NULL if nothing is. */
static const char *read_ends(reader *r, qp_named_range *range)
{
    double min, max;
    bool has_two = take(r, YAML_FLOW_SEQUENCE_START_TOKEN) && take_number(r, &min) &&
                   take(r, YAML_FLOW_ENTRY_TOKEN) && take_number(r, &max);
    take(r, YAML_FLOW_ENTRY_TOKEN);
    if (!has_two || !take(r, YAML_FLOW_SEQUENCE_END_TOKEN))
        return "is not a pair [min, max]";
    if (min == INFINITY && max == -INFINITY)
        return "is empty: no sample reached this tensor. Add samples that do, or give it a range";
    if (!isfinite(min) || !isfinite(max))
        return "is not two finite numbers: check the samples and the model for NaN and overflow";
    if (fmax(fabs(min), fabs(max)) > FLT_MAX / 4)
        return "is too wide for float32: check the samples and the model for overflow";
    range->bounds = (qp_interval){ (float)min, (float)max };
    return min > max ? "is reversed: write it as [min, max]" : NULL;
}

/* YAML lacks two things of JSON's: tabs before and after the object, and an escape in two halves
 * for a character past U+FFFF, which Python writes. JSON has no tab inside a string. */
static qp_str as_yaml(qp_ctx *ctx, qp_str json)
{
    enum { PAIR = 12 };
    char *text = qp_alloc_raw(ctx, json.size), *out = text;
    for (const char *in = json.data, *end = in + json.size; in < end; in++) {
        char pair[PAIR + 1] = "";
        if (*in == '\\' && end - in >= PAIR)
            memcpy(pair, in, PAIR);
        if (*pair &&
            fnmatch("\\u[dD][89abAB]" HEX HEX "\\u[dD][c-fC-F]" HEX HEX, pair, FNM_NOESCAPE) == 0) {
            unsigned long high = strtoul(pair + 2, NULL, 16), low = strtoul(pair + 8, NULL, 16);
            out +=
                snprintf(out, PAIR, "\\U%08lx", 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
            in += PAIR - 1;
            continue;
        }
        if (pair[1] == '\\')
            *out++ = *in++;
        *out++ = (char)(*in == '\t' ? ' ' : *in);
    }
    return (qp_str){ text, (size_t)(out - text) };
}

static reader *open_reader(qp_ctx *ctx, qp_str bytes)
{
    uint64_t limit = ctx->limits[QP_LIMIT_MEMORY_BYTES];
    if (bytes.size > limit / MEMORY_PER_BYTE)
        qp_fail(ctx, QP_ERR_LIMIT_EXCEEDED,
                "ranges of %zu bytes need more than the job's memory limit of %" PRIu64 " bytes",
                bytes.size, limit);
    qp_str text =
        as_yaml(ctx, qp_require_utf8(ctx, bytes, QP_ERR_INVALID_RANGES, "the ranges file"));

    reader *r = qp_clone(ctx, (reader){ .ctx = ctx, .numbers = qp_locale(ctx, "C") });
    void **handle = qp_defer(ctx, release);
    if (!yaml_parser_initialize(&r->parser))
        qp_fail_for_memory(ctx);
    *handle = r;
    yaml_parser_set_input_string(&r->parser, (const unsigned char *)text.data, text.size);
    take(r, YAML_NO_TOKEN);
    take(r, YAML_STREAM_START_TOKEN);
    return r;
}

qp_named_ranges qp_ranges_file_read(qp_ctx *ctx, qp_str bytes)
{
    qp_named_ranges ranges = { 0 };
    reader *r = open_reader(ctx, bytes);
    expect(r, YAML_FLOW_MAPPING_START_TOKEN, "they must be a JSON object");
    while (!take(r, YAML_FLOW_MAPPING_END_TOKEN)) {
        qp_named_range range = { .name = read_name(r) };
        const char *fault = read_ends(r, &range);
        if (fault)
            qp_fail(ctx, QP_ERR_INVALID_RANGES, "the range of \"%.*s\" %s", QP_SHOW(range.name),
                    fault);
        qp_push(ctx, &ranges, range);
        if (r->token.type != YAML_FLOW_MAPPING_END_TOKEN)
            expect(r, YAML_FLOW_ENTRY_TOKEN, "expected a comma or a closing brace");
    }
    expect(r, YAML_STREAM_END_TOKEN, "expected the end of the file");
    return ranges;
}
