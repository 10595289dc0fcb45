#include "lib/tune/methods/equalize.h"

#include "lib/ir/families/layers.h"
#include "lib/quantize/weights.h"

#include <stdlib.h>

/* Values that must all be scaled alike. Element i of each belongs to channel i % channels. */
typedef struct group {
    struct group *parent; /* for union-find; only a root has the other fields */
    qp_ir_values values;
    QP_VEC(qp_ir_op *) writers, readers; /* the layers that scale them up, and back down */
    size_t channels;
    bool cannot_scale;
} group;

typedef struct equalizer {
    qp_ctx *ctx;
    const qp_recipe *recipe;
    qp_calibration calibration;
    group *groups; /* by id */
} equalizer;

/* Groups */

static group *group_of(const equalizer *e, const qp_ir_value *value)
{
    group *g = &e->groups[value->id];
    for (; g->parent; g = g->parent)
        g->parent = g->parent->parent ? g->parent->parent : g->parent;
    return g;
}

static bool has_own_weights(const qp_ir_op *op)
{
    return qp_ir_has(op, QP_IR_IS_LAYER) && op->in[1]->readers == 1 && !op->in[1]->trained_bits &&
           (op->in_count < 3 || op->in[2]->readers == 1);
}

static bool keeps_scale(const qp_ir_op *op)
{
    bool has_slope = op->code == QP_IR_PRELU || op->code == QP_IR_LEAKY_RELU;
    if (!qp_ir_has(op, QP_IR_KEEPS_SCALE))
        return false;
    for (size_t slot = 0; slot < (has_slope ? 1 : op->in_count); slot++)
        if (!qp_is_activation(op->in[slot]) ||
            (qp_ir_channels(op->in[slot]) != qp_ir_channels(op->out) &&
             !qp_ir_has(op, QP_IR_ALIASES)))
            return false;
    return true;
}

/* A reshaped value has none of its own, so this moves `value` back to the one that was measured. */
static const qp_channel_statistics *statistics_of(const equalizer *e, const qp_ir_value **value)
{
    while (qp_ir_made_by(*value, QP_IR_RESHAPE))
        *value = (*value)->producer->in[0];
    return &e->calibration.channels[(*value)->id];
}

/* A ReLU6 still clips at 6, so a channel that is scaled up reaches that bound sooner. At 8 bits the
 * range would clip it there anyway. With 16 bits or in float, that would be a new error. */
static bool clamp_allows_scaling(const equalizer *e, const qp_ir_op *op)
{
    return !(op->clamp.low < 0 && isfinite(op->clamp.low)) &&
           (!isfinite(op->clamp.high) || e->recipe->ops[op->id].bits == 8);
}

static void add_value(equalizer *e, qp_ir_value *value)
{
    group *g = group_of(e, value);
    qp_ir_op *op = value->producer;
    const qp_ir_value *measured = value;
    qp_push(e->ctx, &g->values, value);
    if (op && has_own_weights(op)) {
        qp_push(e->ctx, &g->writers, op);
        g->cannot_scale |= g->channels && g->channels != qp_ir_channels(value);
        g->channels = qp_ir_channels(value);
    }
    g->cannot_scale |= !op || !(has_own_weights(op) || keeps_scale(op)) ||
                       !clamp_allows_scaling(e, op) || value->is_output ||
                       qp_is_known(value->given_range) || !statistics_of(e, &measured)->low;
    QP_EACH (reader, e->recipe->readers[value->id]) {
        if (has_own_weights(*reader))
            qp_push(e->ctx, &g->readers, *reader);
        else
            g->cannot_scale |= !keeps_scale(*reader);
    }
}

static void find_groups(equalizer *e)
{
    const qp_ir *ir = e->recipe->ir;
    e->groups = qp_new_array(e->ctx, group, ir->values.count);
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count && slot < 2 && keeps_scale(*op); slot++) {
            group *from = group_of(e, (*op)->in[slot]), *to = group_of(e, (*op)->out);
            if (!(*op)->in[slot]->data && from != to)
                to->parent = from;
        }
    QP_EACH (value, ir->values)
        if (qp_is_activation(*value))
            add_value(e, *value);
}

static bool can_scale(const group *g)
{
    if (g->cannot_scale || g->channels < 2 || !g->readers.count)
        return false;
    QP_EACH (value, g->values)
        if (qp_ir_channels(*value) % g->channels)
            return false;
    return true;
}

/* Factors */

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The largest share of its range that each channel takes in any of the values, with room for what
 * new samples may bring: the more, the fewer of its values were seen. */
static float *find_shares(const equalizer *e, const group *g)
{
    size_t channels = g->channels;
    float *shares = qp_new_array(e->ctx, float, 3 * channels);
    float *sorted = shares + channels, *seen = sorted + channels;
    QP_EACH (each, g->values) {
        const qp_ir_value *value = *each;
        const qp_channel_statistics *s = statistics_of(e, &value);
        qp_interval range = e->calibration.ranges[value->id];
        float elements = (float)e->calibration.channel_runs * (float)value->count / (float)channels;
        for (size_t i = 0; i < qp_ir_channels(value); i++) {
            float share = fmaxf(range.high > 0 ? s->high[i] / range.high : 0,
                                range.low < 0 ? s->low[i] / range.low : 0);
            shares[i % channels] = fmaxf(shares[i % channels], share);
            seen[i % channels] = fmaxf(seen[i % channels], s->nonzero[i] * elements);
        }
    }
    memcpy(sorted, shares, channels * sizeof *shares);
    qsort(sorted, channels, sizeof *sorted, compare_floats);
    size_t dead = 0;
    while (dead + 1 < channels && sorted[dead] == 0)
        dead++;
    float median = sorted[(dead + channels) / 2];
    /* The room is at least 30%, and no channel counts as under a third of the median one. */
    for (size_t c = 0; c < channels; c++) {
        float doubt = 4 / sqrtf(seen[c] + 4);
        shares[c] = fmaxf(shares[c] * (1.3F + doubt), fmaxf(median * (0.33F + doubt), 1e-4F));
    }
    return shares;
}

static qp_interval scaled_range(const qp_channel_statistics *s, size_t count, const float *factors,
                                size_t channels)
{
    qp_interval range = { 0, 0 };
    for (size_t i = 0; i < count; i++) {
        float factor = factors[i % channels];
        range = qp_interval_union(range, (qp_interval){ s->low[i] * factor, s->high[i] * factor });
    }
    return range;
}

/* The noise in a layer's result from rounding its operand and its weights, over that result's
 * variance. The weights of a depthwise layer have a scale for each input, and so lose nothing. */
static double noise_after(const equalizer *e, const group *g, const qp_ir_op *layer,
                          const float *factors)
{
    const qp_ir_value *x = layer->in[0];
    const qp_channel_statistics *s = statistics_of(e, &x);
    size_t measured = qp_ir_channels(x);
    qp_ir_layer l = qp_ir_layer_of(layer);
    qp_interval range = scaled_range(s, measured, factors, g->channels);
    float steps = e->recipe->options->activation_bits == 8 ? UINT8_MAX : INT16_MAX;
    double step = (range.high - range.low) / steps, from_operand = 0, from_weights = 0,
           signal = 1e-60;
    float *restrict peaks = qp_alloc_raw(e->ctx, l.outputs * sizeof *peaks);
    for (size_t part = 0; part < l.groups; part++) {
        double spread = 0;
        memset(peaks, 0, l.outputs * sizeof *peaks);
        for (size_t row = 0; row < l.depth; row++) {
            const float *restrict w =
                (const float *)layer->in[1]->data + (row * l.groups + part) * l.outputs;
            size_t input = part * l.inputs + row % l.inputs;
            float factor = factors[input % g->channels], squares = 0;
            for (size_t o = 0; o < l.outputs; o++)
                peaks[o] = fabsf(w[o]) / factor > peaks[o] ? fabsf(w[o]) / factor : peaks[o];
            /* A few of a wide layer's outputs stand for all. */
            size_t stride = l.outputs / 32 + 1;
            for (size_t o = row % stride; o < l.outputs; o += stride)
                squares += w[o] * w[o] * (float)stride;
            from_operand += (double)s->nonzero[input % measured] * squares / factor / factor;
            spread += (double)s->variance[input % measured] * factor * factor;
            signal += (double)s->variance[input % measured] * squares;
        }
        for (size_t o = 0; l.inputs > 1 && o < l.outputs; o++)
            from_weights += spread * peaks[o] * peaks[o];
    }
    qp_release(e->ctx, peaks, l.outputs * sizeof *peaks);
    qp_spend(e->ctx, layer->in[1]->count);
    double codes = qp_largest_code((int)e->recipe->options->weight_bits);
    return (step * step * from_operand + from_weights / (codes * codes)) / signal;
}

/* The exponent is `quarters` / 4. */
static void set_factors(const float *shares, size_t channels, int quarters, float *factors)
{
    for (size_t c = 0; c < channels; c++) {
        float root = 1 / sqrtf(sqrtf(fminf(1, shares[c])));
        factors[c] = 1;
        for (int i = 0; i < quarters; i++)
            factors[c] *= root;
    }
}

/* NULL if the channels are best left as they are. */
static float *choose_factors(const equalizer *e, const group *g)
{
    const float *shares = find_shares(e, g);
    float *factors = qp_new_array(e->ctx, float, g->channels);
    double least = INFINITY;
    int best = 0;
    for (int quarters = 0; quarters <= 4; quarters++) {
        set_factors(shares, g->channels, quarters, factors);
        double noise = 0;
        QP_EACH (layer, g->readers)
            noise += noise_after(e, g, *layer, factors);
        /* It takes a clear gain to risk channels that the samples show too narrow. */
        if (noise < 0.95 * least) {
            least = noise;
            best = quarters;
        }
    }
    set_factors(shares, g->channels, best, factors);
    return best ? factors : NULL;
}

/* Scaling */

static float *writable(const equalizer *e, qp_ir_value *constant)
{
    if (!constant->owns_data)
        constant->data = qp_duplicate(e->ctx, constant->data, qp_ir_size(constant));
    constant->owns_data = true;
    return constant->data;
}

static void scale_columns(float *values, size_t count, const float *factors, size_t channels)
{
    for (size_t first = 0; first < count; first += channels)
        for (size_t c = 0; c < channels; c++)
            values[first + c] *= factors[c];
}

static void scale_layers(const equalizer *e, const group *g, const float *factors)
{
    QP_EACH (layer, g->writers)
        for (size_t slot = 1; slot < (*layer)->in_count; slot++)
            scale_columns(writable(e, (*layer)->in[slot]), (*layer)->in[slot]->count, factors,
                          g->channels);
    QP_EACH (layer, g->readers) {
        qp_ir_layer l = qp_ir_layer_of(*layer);
        float *w = writable(e, (*layer)->in[1]);
        for (size_t row = 0; row < l.depth; row++)
            for (size_t part = 0; part < l.groups; part++, w += l.outputs) {
                float factor = factors[(part * l.inputs + row % l.inputs) % g->channels];
                for (size_t o = 0; o < l.outputs; o++)
                    w[o] /= factor;
            }
    }
}

static void scale_measurements(equalizer *e, const group *g, const qp_ir_value *value,
                               const float *factors)
{
    qp_channel_statistics *s = &e->calibration.channels[value->id];
    size_t count = qp_ir_channels(value);
    /* The variance grows with the square of the factor, so it is scaled twice. */
    float **lists[] = { &s->low, &s->high, &s->variance, &s->variance };
    for (size_t i = 0; s->low && i < QP_LENGTH(lists); i++) {
        *lists[i] = qp_duplicate(e->ctx, *lists[i], count * sizeof(float));
        scale_columns(*lists[i], count, factors, g->channels);
    }
}

static void scale_group(equalizer *e, const group *g, const float *factors)
{
    scale_layers(e, g, factors);
    QP_EACH (each, g->values) {
        const qp_ir_value *value = *each;
        const qp_channel_statistics *s = statistics_of(e, &value);
        e->calibration.ranges[(*each)->id] =
            scaled_range(s, qp_ir_channels(value), factors, g->channels);
    }
    QP_EACH (value, g->values)
        scale_measurements(e, g, *value, factors);
}

void qp_equalize_channels(const qp_recipe *recipe, qp_calibration *calibration)
{
    size_t count = recipe->ir->values.count;
    equalizer e = { recipe->ir->ctx, recipe, *calibration, NULL };
    find_groups(&e);
    for (const group *g = e.groups; g < e.groups + count; g++) {
        const float *factors = !g->parent && can_scale(g) ? choose_factors(&e, g) : NULL;
        if (factors)
            scale_group(&e, g, factors);
    }
}
