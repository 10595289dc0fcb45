/* What each operator's kernel takes from TensorFlow Lite Micro's arena, beside its tensors. The
 * figures are the largest over the reference kernels and CMSIS-NN, in portable C and with the DSP
 * or Helium instructions. They are for pointers of 64 bits, so a microcontroller takes less. */
#ifndef QP_TFLITE_MICRO_KERNEL_MEMORY_H
#define QP_TFLITE_MICRO_KERNEL_MEMORY_H

#include "lib/tflite/read/model.h"

typedef struct qp_kernel_memory {
    size_t lasting; /* its parsed options, and what it works out when it is prepared */
    size_t reference_scratch, cmsis_scratch; /* only while it runs */
    size_t scratch_count;                    /* the buffers that the scratch may come in */
    bool loads_tensors_once; /* while it is prepared; most load some a second time */
} qp_kernel_memory;

qp_kernel_memory qp_kernel_memory_of(const qp_lite_node *node);

/* Micro starts each buffer at a multiple of 16. */
static inline size_t qp_micro_aligned(size_t size)
{
    return (size + 15) / 16 * 16;
}

/* 0 for a resource, which has no place in the arena. */
static inline size_t qp_lite_tensor_size(const qp_lite_tensor *t)
{
    return (size_t)qp_shape_count(&t->shape) * qp_dtype_size(t->dtype);
}

#endif
