#include "lib/run/device_file.h"

#include "lib/execute/buffers.h"
#include "lib/tflite/micro/arena.h"
#include "lib/tflite/write/write.h"

#include <inttypes.h>

qp_device_file qp_write_device_file(const qp_candidate *candidate)
{
    const qp_ir *ir = candidate->lowered.ir;
    /* Vela would keep a plan that it finds in place of its own, though its tensors are others. */
    qp_device_file file = { .bytes = qp_tflite_write(candidate->lowered.file,
                                                     candidate->recipe.options->device ==
                                                         QP_DEVICE_MICRO) };
    if (candidate->recipe.device->is_for_micro) {
        file.model = qp_lite_read(ir->ctx, qp_buffer_str(&file.bytes));
        file.arena_bytes = qp_plan_arena(ir->ctx, file.model);
    }
    file.footprint = (qp_footprint){ file.bytes.count,
                                     file.model ? file.arena_bytes : qp_peak_activation_bytes(ir) };
    return file;
}

qp_footprint qp_measure_device_file(const qp_candidate *candidate)
{
    qp_device_file file = qp_write_device_file(candidate);
    qp_release(candidate->lowered.ir->ctx, file.bytes.items, file.bytes.capacity);
    return file.footprint;
}

void qp_require_fit(qp_ctx *ctx, const qp_options *options, const qp_device_file *file)
{
    const struct {
        const char *option, *subject;
        int64_t most;
        uint64_t needed;
    } limits[] = {
        { "max_flash", "it takes", options->max_flash, file->footprint.flash },
        { "max_ram", file->model ? "its arena takes" : "its activations take", options->max_ram,
          file->footprint.ram },
    };
    qp_remedy remedy = QP_ADVICE("Make room for that file, or else make the model smaller");
    qp_str excess = QP_STR("");
    size_t count = 0;
    for (size_t i = 0; i < QP_LENGTH(limits); i++) {
        if (limits[i].most == QP_NEVER || limits[i].needed <= (uint64_t)limits[i].most)
            continue;
        excess = qp_format(ctx, "%s%s%s %" PRIu64 " bytes, where %s allows %" PRId64, excess.data,
                           count ? ", and " : "", limits[i].subject, limits[i].needed,
                           limits[i].option, limits[i].most);
        remedy.options[count++] =
            (qp_setting){ limits[i].option, qp_format(ctx, "%" PRIu64, limits[i].needed) };
    }
    if (count)
        qp_fail_with_remedy(ctx, QP_ERR_DOES_NOT_FIT, remedy,
                            "the smallest file that quantd found%s does not fit: %s",
                            !isnan(options->min_snr)  ? " to reach min_snr"
                            : !isnan(options->min_r2) ? " to reach min_r2"
                                                      : "",
                            excess.data);
}
