/* The checksum of checkpoints: CRC-32 with Castagnoli's polynomial, eight bytes at a step. */
#ifndef QP_TENSORFLOW_CODEC_CHECKPOINT_CRC32C_H
#define QP_TENSORFLOW_CODEC_CHECKPOINT_CRC32C_H

#include "lib/base/context.h"

typedef struct qp_crc32c qp_crc32c;

const qp_crc32c *qp_crc32c_new(qp_ctx *ctx);

/* The sum of some bytes, which is 0 for none, extended by more. */
uint32_t qp_crc32c_extend(const qp_crc32c *crc, uint32_t sum, qp_str bytes);

/* The same, without the instruction that some processors have for it. */
uint32_t qp_crc32c_extend_portably(const qp_crc32c *crc, uint32_t sum, qp_str bytes);

/* A sum as TensorFlow stores it. */
static inline uint32_t qp_crc32c_mask(uint32_t sum)
{
    return (sum >> 15 | sum << 17) + 0xa282ead8U;
}

#endif
