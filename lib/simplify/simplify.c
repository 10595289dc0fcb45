#include "lib/simplify/simplify.h"

#include "lib/simplify/activations.h"
#include "lib/simplify/arithmetic.h"
#include "lib/simplify/bytes.h"
#include "lib/simplify/decisions.h"
#include "lib/simplify/layers.h"
#include "lib/simplify/layout.h"
#include "lib/simplify/norms.h"
#include "lib/simplify/shuffles.h"
#include "lib/simplify/sums.h"

void qp_simplify(qp_ir *ir, qp_simplification how)
{
    qp_ir_prune(ir);
    qp_mark_exact_values(ir);
    qp_ir_rewrite(ir, qp_restore_dilation);
    qp_ir_rewrite(ir, qp_sink_layout);
    qp_ir_rewrite(ir, qp_reduce_added_slices);
    qp_ir_rewrite(ir, qp_simplify_arithmetic);
    if (!how.keeps_pools)
        qp_ir_rewrite(ir, qp_pool_by_mean);
    qp_ir_rewrite(ir, qp_fold_into_layer);
    qp_ir_rewrite(ir, qp_recognize_activation);
    if (how.fuses_l2_norm)
        qp_ir_rewrite(ir, qp_recognize_l2_norm);
    if (how.has_samples)
        qp_ir_rewrite(ir, qp_centre_before_scaling);

    /* A factor that no layer or activation took becomes a layer, which then takes in its bias. */
    qp_ir_rewrite(ir, qp_scale_channels_by_layer);
    qp_ir_rewrite(ir, qp_sink_layout);
    qp_ir_rewrite(ir, qp_fold_into_layer);
    /* Not earlier, because a GELU or a hard swish may end with its factor. */
    qp_ir_rewrite(ir, qp_absorb_factor);
    qp_fold_shuffles(ir);
    /* Last, because the rules above take it that no op has a fused activation. */
    qp_ir_rewrite(ir, qp_fuse_clamp);
    qp_mark_sources_of_bytes(ir);
}
