#include "daemon/base/settings/inputs.h"

const qd_input_info qd_input_table[QD_INPUT_COUNT] = {
    [QD_INPUT_MODEL] = { "model", "input", qp_job_set_model, qp_job_add_file },
    [QD_INPUT_RANGES] = { "ranges", "ranges", qp_job_set_ranges, NULL },
    [QD_INPUT_SAMPLES] = { "samples", "samples", qp_job_set_samples, qp_job_add_sample_file },
    [QD_INPUT_VALIDATION] = { "validation", "validation", qp_job_set_validation,
                              qp_job_add_validation_file },
};

bool qd_inputs_have_samples(const qd_inputs *inputs)
{
    return inputs->files[QD_INPUT_SAMPLES].data || inputs->files[QD_INPUT_VALIDATION].data;
}

void qd_inputs_give(const qd_inputs *inputs, qp_job *job)
{
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++)
        if (inputs->files[input].data)
            qd_input_table[input].set(job, inputs->files[input].data, inputs->files[input].size);
}
