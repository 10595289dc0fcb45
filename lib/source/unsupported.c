#include "lib/source/unsupported.h"

#include "lib/base/vec.h"

#define SIZE_VARIES "the size of its result depends on the values of the inputs"

/* An op has the reason of the first row with a word that is part of its name. */
static const struct {
    const char *words, *reason;
} reasons[] = {
    { "NonMaxSuppression",
      SIZE_VARIES ", unlike that of tf.image.combined_non_max_suppression, or of "
                  "tf.image.non_max_suppression_padded with pad_to_max_output_size" },
    { "Where NonZero Compress Unique DynamicPartition", SIZE_VARIES },
    { "Random Multinomial Bernoulli", QP_DRAWS_NUMBERS },
    { "String Regex", QP_WORKS_ON_STRINGS },
};

const char *qp_why_unsupported(qp_str op_name)
{
    for (size_t i = 0; i < QP_LENGTH(reasons); i++)
        for (qp_str words = qp_str_of(reasons[i].words), word; qp_str_split(&words, ' ', &word);)
            if (qp_str_contains(op_name, word))
                return reasons[i].reason;
    return "that op is not supported";
}
