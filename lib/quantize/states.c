#include "lib/quantize/states.h"

#include "lib/kernels/elements.h"

static const qp_ir_value *input_of(const qp_ir *ir, const qp_ir_state *state)
{
    return ir->inputs.items[state->input].value;
}

static const qp_ir_value *output_of(const qp_ir *ir, const qp_ir_state *state)
{
    return ir->outputs.items[state->output].value;
}

static qp_interval range_of_first(const qp_ir *ir, const qp_ir_state *state)
{
    return state->first ? ir->simd->extremes(state->first, input_of(ir, state)->count)
                        : (qp_interval){ 0, 0 };
}

void qp_share_state_ranges(qp_recipe *r)
{
    QP_EACH (state, r->ir->states) {
        const qp_ir_value *input = input_of(r->ir, state), *output = output_of(r->ir, state);
        qp_value_recipe *in = &r->values[input->id], *out = &r->values[output->id];
        if (!qp_ir_is_real(input) || (!qp_is_known(in->range) && !qp_is_known(out->range)))
            continue;
        qp_interval all = qp_interval_union(in->range, out->range);
        if (output->data)
            all = qp_interval_union(all, r->ir->simd->extremes(output->data, output->count));
        all = out->is_given  ? out->range
              : in->is_given ? in->range
                             : qp_interval_union(all, range_of_first(r->ir, state));
        in->range = in->is_given ? in->range : all;
        out->range = all;
        in->is_given = out->is_given = in->is_given || out->is_given;
    }
}

void qp_share_float_ends(qp_recipe *r)
{
    QP_EACH (state, r->ir->states) {
        qp_value_recipe *in = &r->values[input_of(r->ir, state)->id];
        in->is_float_end |= r->values[output_of(r->ir, state)->id].is_float_end;
    }
}

bool qp_coding_holds(qp_coding coding, qp_interval range)
{
    double scale = coding.grid.scale, zero = coding.grid.zero_point;
    return scale == 0 || (range.low >= (qp_dtype_least(coding.dtype) - zero - 1) * scale &&
                          range.high <= (qp_dtype_greatest(coding.dtype) - zero + 1) * scale);
}

bool qp_adopt_state_codings(qp_recipe *r)
{
    bool has_changed = false;
    QP_EACH (state, r->ir->states) {
        const qp_ir_value *input = input_of(r->ir, state), *output = output_of(r->ir, state);
        qp_coding *have = &r->values[input->id].coding;
        /* A variable is no end of the file, so it may be float wherever the ops are. */
        qp_coding next = qp_ir_is_variable_input(r->ir, state->input) ? r->values[output->id].coding
                                                                      : r->outputs[state->output];
        if (!qp_ir_is_real(input) || output->data || have->dtype == QP_FLOAT32 ||
            !qp_coding_holds(next, range_of_first(r->ir, state)))
            continue;
        has_changed |= have->dtype != next.dtype || !qp_quantization_equal(have->grid, next.grid);
        *have = next;
    }
    return has_changed;
}
