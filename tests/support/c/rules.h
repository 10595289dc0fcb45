/* What the tests of the rules share: graphs in text format, and questions about their reports. */
#ifndef TESTS_SUPPORT_C_RULES_H
#define TESTS_SUPPORT_C_RULES_H

#include "lib/qp.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* clang-format off */
#define IN(name) "input: '" name "' "
#define TYPE(attribute, type) "attr { key: '" attribute "' value { type: " type " } } "
#define NODE(name, op, rest) "node { name: '" name "' op: '" op "' " rest "}\n"
#define OP1(name, op, x) NODE(name, op, IN(x) TYPE("T", "DT_FLOAT"))
#define OP2(name, op, x, y) NODE(name, op, IN(x) IN(y) TYPE("T", "DT_FLOAT"))
#define OP3(name, op, x, y, z) NODE(name, op, IN(x) IN(y) IN(z) TYPE("T", "DT_FLOAT"))
#define INPUT(name) NODE(name, "Placeholder", TYPE("dtype", "DT_FLOAT"))
#define INTEGER(name, value) NODE(name, "Const", TYPE("dtype", "DT_INT32") \
    "attr { key: 'value' value { tensor { dtype: DT_INT32 tensor_shape {} int_val: " #value " } } }")

#define DIM(size) "dim { size: " #size " } "
#define STORED(name, op, dims) NODE(name, op, TYPE("dtype", "DT_FLOAT") "attr { key: 'shape' value { shape { " dims "} } }")
#define VARIABLE(name, dims) STORED(name, "VariableV2", dims) OP1(name "/read", "Identity", name)
#define KERNEL(name) VARIABLE(name, DIM(1) DIM(1) DIM(4) DIM(4))

/* Their results are SCOPE/Conv2D and SCOPE/BiasAdd. */
#define CONV(scope, x) KERNEL(scope "/w") OP2(scope "/Conv2D", "Conv2D", x, scope "/w/read")
#define BIAS(scope) VARIABLE(scope "/b", DIM(4)) OP2(scope "/BiasAdd", "BiasAdd", scope "/Conv2D", scope "/b/read")
#define LAYER(scope, x) CONV(scope, x) BIAS(scope)
#define CONCAT(name, x, y) INTEGER(name "/axis", 3) OP3(name, "ConcatV2", x, y, name "/axis")
/* clang-format on */

/* Rewrites a graph and keeps the report, or the problem. Options are joined by "&". */
qp_code try_rewrite(const char *options, const char *graph);
void rewrite(const char *options, const char *graph);
int forget_report(void **state);
#define RULES_TEST(name) cmocka_unit_test_teardown(name, forget_report)

/* A member of the report, by a path such as "matches.0.pattern", as compact JSON; strings lose
 * their quotes. Each answer lasts until the next question. */
const char *reported(const char *path);

/* One field of each item of a list, joined by spaces. */
const char *each_of(const char *list, const char *field);

/* A field of the item whose `key` is `value`; "none" if there is no such item. */
const char *field_of(const char *list, const char *key, const char *value, const char *field);

#define quantizer_on(tensor) field_of("quantizers", "tensor", tensor, "name")
#define assert_quantized(tensor) assert_string_not_equal(quantizer_on(tensor), "none")
#define assert_not_quantized(tensor) assert_string_equal(quantizer_on(tensor), "none")
#define assert_skipped(node, why)                                                                  \
    assert_string_equal(field_of("skipped", "node", node, "reason"), why)
#define assert_reported(path, text) assert_string_equal(reported(path), text)
#define assert_mentions(text, part) assert_non_null(strstr(text, part))

#endif
