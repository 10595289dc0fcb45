/* A float .tflite file that is cut short or has a wrong byte is refused with a reason, or is still
 * a model. Each copy is a block of its own, so that the sanitizer sees any read past its end. */
#include "tests/support/request.h"

#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static qp_str original(void)
{
    return model_files(QP_STR("float.tflite")).items[0].bytes;
}

/* The first `size` bytes, with the bits of `flip` changed in the byte at `position`. */
static qp_error rewrite_copy(size_t size, size_t position, uint8_t flip)
{
    char *copy = memcpy(malloc(size), original().data, size);
    copy[position] = (char)(copy[position] ^ flip);
    request wanted;
    request_init(&wanted, QP_STR("samples=2&tune=false"), (qp_str){ copy, size });
    attempt try;
    assert_true(attempt_prepare(&try, &wanted));
    qp_job_rewrite(try.job, try.options);
    qp_error error = *qp_job_error(try.job);
    attempt_free(&try);
    request_free(&wanted);
    free(copy);
    return error;
}

static void a_file_that_is_cut_short_is_invalid(void **state)
{
    (void)state;
    enum { HEADER = 8, PADDING = 4 }; /* what ends the last string is never read */
    assert_int_equal(rewrite_copy(original().size, 0, 0).code, QP_OK);
    for (size_t size = HEADER; size < original().size - PADDING; size++) {
        qp_error error = rewrite_copy(size, 0, 0);
        assert_int_equal(error.code, QP_ERR_INVALID_MODEL);
        assert_non_null(strstr(error.message, "cut short"));
    }
}

static void a_wrong_byte_is_refused_or_harmless(void **state)
{
    (void)state;
    static const uint8_t flips[] = { 0x01, 0x04, 0x80, 0xff };
    size_t invalid = 0;
    for (size_t position = 0; position < original().size; position++)
        for (size_t i = 0; i < QP_LENGTH(flips); i++) {
            qp_error error = rewrite_copy(original().size, position, flips[i]);
            assert_int_not_equal(error.code, QP_ERR_INTERNAL);
            assert_int_equal(error.code == QP_OK, error.message[0] == '\0');
            invalid += error.code == QP_ERR_INVALID_MODEL;
        }
    assert_true(invalid > original().size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_is_cut_short_is_invalid),
        cmocka_unit_test(a_wrong_byte_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
