#include "lib/ir/compose/signals/mel.h"

static double to_mels(double hertz)
{
    return 1127 * log1p(hertz / 700);
}

/* [bins, bands], all zeros. */
static qp_ir_value *new_bank(qp_ir *ir, int64_t bins, qp_mel_bank bank)
{
    qp_ir_require(ir,
                  bins > 1 && bank.bands > 0 && bank.lowest >= 0 && bank.lowest < bank.highest &&
                      bank.highest <= bank.sample_rate / 2,
                  "it has no bands, or they do not lie between 0 Hz and half the sample rate");
    qp_ir_value *matrix = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(bins, bank.bands));
    memset(matrix->data, 0, qp_ir_size(matrix));
    return matrix;
}

/* Each bin is shared between the bands whose centres lie on either side of it. */
static qp_ir_value *triangles_in_mels(qp_ir *ir, int64_t bins, qp_mel_bank bank)
{
    qp_ir_value *matrix = new_bank(ir, bins, bank);
    double lowest = to_mels(bank.lowest), bin_width = bank.sample_rate / 2 / (double)(bins - 1);
    double spacing = (to_mels(bank.highest) - lowest) / (double)(bank.bands + 1);
    int64_t last = (int64_t)(bank.highest / bin_width);
    for (int64_t bin = (int64_t)(bank.lowest / bin_width + 1.5); bin <= last; bin++) {
        double place = (to_mels((double)bin * bin_width) - lowest) / spacing;
        float *row = (float *)matrix->data + bin * bank.bands;
        int64_t above = (int64_t)place;
        if (above > 0 && above <= bank.bands)
            row[above - 1] = (float)((double)above + 1 - place);
        if (above < bank.bands)
            row[above] = (float)(place - (double)above);
    }
    return matrix;
}

qp_ir_value *qp_ir_mel_cepstrum(qp_ir *ir, qp_ir_value *power, qp_mel_bank bank,
                                int64_t coefficients)
{
    const double least_energy = 1e-12;
    qp_ir_require(ir, coefficients > 0 && coefficients <= bank.bands,
                  "it asks for no coefficients, or for more than it has bands");
    qp_ir_value *triangles = triangles_in_mels(ir, (int64_t)qp_ir_channels(power), bank);
    qp_ir_value *x = qp_ir_binary(ir, QP_IR_DENSE, qp_ir_unary(ir, QP_IR_SQRT, power), triangles);
    x = qp_ir_unary(ir, QP_IR_LOG, qp_ir_with_number(ir, QP_IR_MAXIMUM, x, least_energy));

    qp_ir_value *cosines = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(bank.bands, coefficients));
    float *cosine = cosines->data;
    double bands = (double)bank.bands;
    for (int64_t band = 0; band < bank.bands; band++) {
        qp_spend(ir->ctx, 20 * (size_t)coefficients);
        for (int64_t i = 0; i < coefficients; i++)
            *cosine++ =
                (float)(sqrt(2 / bands) * cos(M_PI * (double)i * ((double)band + 0.5) / bands));
    }
    return qp_ir_binary(ir, QP_IR_DENSE, x, cosines);
}

static int64_t corner_bin(int64_t length, qp_mel_bank bank, int64_t corner)
{
    double lowest = to_mels(bank.lowest);
    double step = (to_mels(bank.highest) - lowest) / (double)(bank.bands + 2);
    double hertz = 700 * expm1((lowest + step * (double)corner) / 1127);
    return (int64_t)fmin((double)(length + 1) * hertz / bank.sample_rate, (double)length / 2);
}

qp_ir_value *qp_ir_mel_matrix(qp_ir *ir, int64_t length, qp_mel_bank bank)
{
    qp_ir_value *matrix = new_bank(ir, length / 2 + 1, bank);
    for (int64_t band = 0; band < bank.bands; band++) {
        int64_t low = corner_bin(length, bank, band), peak = corner_bin(length, bank, band + 1),
                high = corner_bin(length, bank, band + 2);
        float *column = (float *)matrix->data + band;
        column[peak * bank.bands] = 1;
        for (int64_t bin = low; bin < peak; bin++)
            column[bin * bank.bands] = (float)(bin - low) / (float)(peak - low);
        for (int64_t bin = peak; bin < high; bin++)
            column[bin * bank.bands] = (float)(high - bin) / (float)(high - peak);
    }
    return matrix;
}
