#include "tests/support/c/tflite.h"

#include <ctype.h>
#include <stdlib.h>

float *noise(size_t count, unsigned seed)
{
    float *values = qp_new_array(ctx, float, count);
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = (float)(state >> 40) / (1 << 23) - 1;
    }
    return values;
}

qp_str constant_of(const char *name, const char *dims, const float *values, size_t count)
{
    qp_buffer list = { 0 };
    for (size_t i = 0; i < count; i++)
        qp_buffer_add(ctx, &list, qp_format(ctx, "%s%.9g", i ? ", " : "", values[i]));
    return qp_format(ctx, NUMBERS("%s", "%s", "%.*s"), name, dims, (int)list.count, list.items);
}

qp_str npy_of(const char *type, bool is_column_major, const char *shape, const void *data,
              size_t size)
{
    qp_str header = qp_format(ctx, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", type,
                              is_column_major ? "True" : "False", shape);
    char length[] = { (char)header.size, 0 };
    return qp_concat(ctx, QP_STR("\x93NUMPY\1\0"), (qp_str){ length, 2 }, header,
                     (qp_str){ data, size });
}

qp_str floats_of(const char *shape, const float *values, size_t count)
{
    return npy_of("<f4", false, shape, values, count * sizeof *values);
}

qp_str small_network(float excess)
{
    enum { WIDTH = 20 };
    float *pointwise = noise((size_t)8 * WIDTH, 2), *depthwise = noise((size_t)9 * WIDTH, 3);
    for (size_t i = 0; i < (size_t)9 * WIDTH; i++) {
        if (i % WIDTH < 2 && i < (size_t)8 * WIDTH)
            pointwise[i] = (pointwise[i] + 0.5F) * excess;
        if (i % WIDTH < 2)
            depthwise[i] /= excess;
    }
    return qp_concat(
        ctx, QP_STR(SHAPED_INPUT("x", DIM(6) DIM(6) DIM(3))),
        constant_of("w1", DIM(3) DIM(3) DIM(3) DIM(8), noise(216, 1), 216),
        constant_of("w2", DIM(1) DIM(1) DIM(8) DIM(20), pointwise, 160),
        constant_of("w3", DIM(3) DIM(3) DIM(20) DIM(1), depthwise, 180),
        constant_of("w4", DIM(1) DIM(1) DIM(20) DIM(5), noise(100, 4), 100),
        constant_of("b1", DIM(8), noise(8, 5), 8),
        QP_STR(NODE("first", "Conv2D", "'x', 'w1'", WINDOW) OP("biased", "BiasAdd", "'first', 'b1'")
                   OP("r1", "Relu", "'biased'") NODE("pointwise", "Conv2D", "'r1', 'w2'", WINDOW)
                       OP("r2", "Relu", "'pointwise'")),
        QP_STR(NODE("depthwise", "DepthwiseConv2dNative", "'r2', 'w3'", WINDOW)
                   OP("r3", "Relu", "'depthwise'") NODE("y", "Conv2D", "'r3', 'w4'", WINDOW)));
}

qp_str images(size_t count, unsigned seed)
{
    return floats_of(qp_format(ctx, "%zu, 6, 6, 3", count).data, noise(count * 108, seed),
                     count * 108);
}

static void release_json(void *json)
{
    json_decref(json);
}

conversion try_conversion(job_setup setup)
{
    conversion result = { 0 };
    qp_options *options = parse_options(qp_format(ctx, "mode=tflite %s", setup.options).data);
    qp_job *job = qp_job_new();
    qp_job_set_model(job, setup.model.data, setup.model.size);
    if (setup.samples.data)
        qp_job_set_samples(job, setup.samples.data, setup.samples.size);
    if (setup.validation.data)
        qp_job_set_validation(job, setup.validation.data, setup.validation.size);
    if (setup.ranges.data)
        qp_job_set_ranges(job, setup.ranges.data, setup.ranges.size);
    if (setup.adjust)
        setup.adjust(job);
    bool succeeded = qp_job_rewrite(job, options) == QP_OK;
    result.error = *qp_job_error(job);
    result.file = result_of(job);
    result.text =
        qp_concat(ctx, qp_str_of((succeeded ? qp_job_report : qp_job_problem)(job, NULL)));
    qp_job_free(job);
    qp_options_free(options);

    assert_int_equal(result.file.size > 0, succeeded);
    void **handle = qp_defer(ctx, release_json);
    *handle = result.json = json_loads(result.text.data, 0, NULL);
    assert_non_null(result.json);
    return result;
}

conversion convert_model(qp_str model, qp_str samples, const char *options)
{
    conversion result = try_conversion((job_setup){ model, samples, .options = options });
    assert_string_equal(result.error.message, "");
    return result;
}

json_t *member(conversion result, const char *path)
{
    json_t *found = result.json;
    for (qp_str rest = qp_str_of(path), part; qp_str_split(&rest, '/', &part);)
        found = isdigit((unsigned char)part.data[0])
                    ? json_array_get(found, strtoul(part.data, NULL, 10))
                    : json_object_get(found, qp_concat(ctx, part).data);
    return found;
}

const char *text_at(conversion result, const char *path)
{
    assert_true(json_is_string(member(result, path)));
    return json_string_value(member(result, path));
}

double number_at(conversion result, const char *path)
{
    assert_true(json_is_number(member(result, path)));
    return json_number_value(member(result, path));
}

double snr_of(conversion result)
{
    return number_at(result, "accuracy/outputs/0/snr_db");
}

bool has_warning(conversion result, const char *code, const char *words)
{
    size_t i;
    json_t *warning;
    json_array_foreach (member(result, "warnings"), i, warning)
        if (strcmp(json_string_value(json_object_get(warning, "code")), code) == 0 &&
            strstr(json_string_value(json_object_get(warning, "detail")), words))
            return true;
    return false;
}

static json_t *quantizer_named(conversion result, const char *name)
{
    size_t i;
    json_t *quantizer;
    json_array_foreach (member(result, "quantizers"), i, quantizer)
        if (strcmp(json_string_value(json_object_get(quantizer, "name")), name) == 0)
            return quantizer;
    fail_msg("there is no quantizer %s", name);
    return NULL;
}

int64_t bits_of(conversion result, const char *name)
{
    return json_integer_value(json_object_get(quantizer_named(result, name), "bits"));
}

double bound_of(conversion result, const char *name, size_t end)
{
    return json_number_value(
        json_array_get(json_object_get(quantizer_named(result, name), "range"), end));
}
