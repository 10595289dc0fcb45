#include "lib/execute/samples.h"

#include "lib/execute/picture_input.h"

static size_t length_of(qp_pick pick, size_t index)
{
    const qp_sample_input *input = &pick.inputs[index];
    size_t left = input->length - pick.batch * input->batch;
    return left < input->batch ? left : input->batch;
}

void qp_samples_fill(const qp_samples *samples, size_t index, size_t run, bool as_floats, void *out)
{
    qp_pick pick = samples->picks[run];
    const qp_sample_input *input = &pick.inputs[index];
    const qp_ir_value type = { .dtype = as_floats || qp_dtype_is_float(input->dtype)
                                            ? QP_FLOAT32
                                            : input->dtype };
    size_t size = (size_t)qp_shape_count(&input->shape) / input->batch;
    for (size_t i = 0; i < input->batch; i++) {
        size_t sample = pick.batch * input->batch + i % length_of(pick, index);
        if (input->pictures)
            qp_fill_picture(input, sample, &type, out, i * size);
        else
            qp_array_copy_sample(input->array, sample, &input->shape, input->moves_channels, &type,
                                 (char *)out + i * size * qp_ir_element_size(&type));
    }
}

size_t qp_samples_count(const qp_samples *samples, size_t runs)
{
    size_t count = 0;
    for (size_t run = 0; run < runs; run++)
        count += length_of(samples->picks[run], 0);
    return count;
}

qp_str qp_samples_of_run(qp_ctx *ctx, const qp_samples *samples, size_t run)
{
    qp_pick pick = samples->picks[run];
    if (pick.inputs->pictures && pick.inputs->batch == 1)
        return qp_name_of_picture(ctx, pick.inputs, pick.batch);
    return qp_format(
        ctx, "%s%ssample %zu", pick.inputs->batch > 1 ? "the batch that starts with " : "",
        pick.inputs->is_validation ? "validation " : "", pick.batch * pick.inputs->batch);
}
