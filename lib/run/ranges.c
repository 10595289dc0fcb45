#include "lib/run/ranges.h"

#include "lib/base/unicode.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define FORM "{\"tensor\": [min, max], ...}"

enum { MEMORY_PER_BYTE = 2 * 48 }; /* the most that Jansson takes, outside the job's arena */

static char *skip_string(char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + (*at != '\0');
}

static char *blank_comment(char *at)
{
    bool is_block = at[0] == '/' && at[1] == '*';
    const char *end = strstr(at + (is_block ? 2 : 1), is_block ? "*/" : "\n");
    for (end = end ? end + (is_block ? 2 : 0) : at + strlen(at); at < end; at++)
        *at = *at == '\n' ? '\n' : ' ';
    return at;
}

/* Python writes NaN and Infinity, at which Jansson would stop without saying whose range it is.
 * They become the strings "n", "+" and "-". */
static char *quote_non_finite(char *word)
{
    char *end = word, *parsed;
    while (isalnum((unsigned char)*end) || (*end && strchr("+-.", *end)))
        end++;
    double number = strtod(word, &parsed);
    if (parsed == end && end - word >= 3 && !isfinite(number)) {
        memset(word, ' ', (size_t)(end - word));
        word[0] = word[2] = '"';
        word[1] = isnan(number) ? 'n' : number > 0 ? '+' : '-';
    }
    return end;
}

/* Blanks comments and trailing commas. Every byte keeps its line and column. */
static qp_str make_strict(qp_ctx *ctx, qp_str text)
{
    qp_str copy = qp_concat(ctx, text);
    char *last = NULL; /* the start of the token before */
    for (char *at = (char *)copy.data; *at;) {
        if (*at == '#' || (*at == '/' && (at[1] == '/' || at[1] == '*'))) {
            at = blank_comment(at);
            continue;
        }
        if (last && *last == ',' && (*at == ']' || *at == '}'))
            *last = ' ';
        last = isspace((unsigned char)*at) ? last : at;
        if (*at == '"')
            at = skip_string(at);
        else if (isalnum((unsigned char)*at) || *at == '-')
            at = quote_non_finite(at);
        else
            at++;
    }
    return copy;
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

/* What is wrong with a range; NULL if nothing is. */
static const char *find_fault(const json_t *pair)
{
    const json_t *low = json_array_get(pair, 0), *high = json_array_get(pair, 1);
    if (json_array_size(pair) != 2)
        return "is not a pair [min, max]";
    if (is_text(low, "+") && is_text(high, "-"))
        return "is empty: no sample reached this tensor. Add samples that do, or give it a range";
    if (!json_is_number(low) || !json_is_number(high))
        return "is not two finite numbers: check the samples and the model for NaN and overflow";
    if (fmax(fabs(json_number_value(low)), fabs(json_number_value(high))) > FLT_MAX / 4)
        return "is too wide for float32: check the samples and the model for overflow";
    if (json_number_value(low) > json_number_value(high))
        return "is reversed: write it as [min, max]";
    return NULL;
}

static void add_range(qp_ctx *ctx, qp_ranges *ranges, qp_str name, const json_t *pair)
{
    if (qp_str_ends(name, QP_STR(":0")))
        name.size -= 2;
    name = qp_concat(ctx, name);
    void **slot = qp_map_slot(ctx, &ranges->by_name, name);
    const char *fault = *slot ? "is given twice, under two of its names" : find_fault(pair);
    if (fault)
        qp_fail(ctx, QP_ERR_INVALID_RANGES, "the range of \"%.*s\" %s", QP_SHOW(name), fault);
    qp_range *range = qp_new(ctx, qp_range);
    range->name = name;
    range->low = (float)json_number_value(json_array_get(pair, 0));
    range->high = (float)json_number_value(json_array_get(pair, 1));
    *slot = range;
    qp_push(ctx, &ranges->all, range);
}

static void release(void *json)
{
    json_decref(json);
}

static json_t *parse(qp_ctx *ctx, qp_str text, json_error_t *error)
{
    void **root = qp_defer(ctx, release);
    errno = 0;
    *root =
        json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, error);
    if (!*root && errno == ENOMEM)
        qp_fail_for_memory(ctx);
    return *root;
}

qp_ranges qp_ranges_read(qp_ctx *ctx, const qp_graph *graph, qp_str json)
{
    qp_ranges ranges = { .given = json.data != NULL };
    uint64_t limit = ctx->limits[QP_LIMIT_MEMORY_BYTES];
    if (!ranges.given)
        return ranges;
    if (json.size > limit / MEMORY_PER_BYTE)
        qp_fail(ctx, QP_ERR_LIMIT_EXCEEDED,
                "ranges of %zu bytes need more than the job's memory limit of %" PRIu64 " bytes",
                json.size, limit);

    json_error_t error;
    qp_str text = make_strict(ctx, qp_to_utf8(ctx, json));
    /* When an allocation fails, Jansson may drop a character and say nothing. */
    json_t *root = parse(ctx, text, &error), *again = parse(ctx, text, &error);
    if (root != again && !json_equal(root, again))
        qp_fail_for_memory(ctx);
    if (!root)
        qp_fail(ctx, QP_ERR_INVALID_RANGES,
                "the ranges are not JSON of the form " FORM ": line %d, column %d: %s", error.line,
                error.column, error.text);
    if (!json_is_object(root))
        qp_fail(ctx, QP_ERR_INVALID_RANGES, "the ranges must be a JSON object: " FORM);

    const char *name;
    const json_t *pair;
    json_object_foreach (root, name, pair) {
        const qp_binding *input =
            qp_graph_find_binding(ctx, graph, graph->signature.inputs, qp_str_of(name));
        add_range(ctx, &ranges, input ? input->tensor : qp_str_of(name), pair);
    }
    return ranges;
}
