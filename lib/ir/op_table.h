/* One row for each op: OP(id, name, shape rule, kernel, traits, other fields of qp_ir_info).
 * The rule X stands for qp_ir_X_shape, and the kernel X for qp_ir_X_run; the headings name their
 * files in families/. ops.h includes this for the op codes, and families/table.c for the table. */
/* clang-format off */

/* layers.c */
OP(CONV,            "conv",            conv,            conv,            QP_IR_IS_LAYER | QP_IR_TAKES_CLAMP | QP_IR_HAS_WINDOW, .prepare = qp_ir_conv_prepare, .multiply_adds = layer_products)
OP(DEPTHWISE,       "depthwise_conv",  conv,            depthwise,       QP_IR_IS_LAYER | QP_IR_TAKES_CLAMP | QP_IR_HAS_WINDOW, .prepare = qp_ir_depthwise_prepare, .multiply_adds = layer_products)
OP(TRANSPOSED_CONV, "transposed_conv", transposed_conv, transposed_conv, QP_IR_IS_LAYER | QP_IR_TAKES_CLAMP, .prepare = qp_ir_transposed_conv_prepare, .multiply_adds = scattered_products)
OP(DENSE,           "matmul",          dense,           conv,            QP_IR_IS_LAYER | QP_IR_TAKES_CLAMP, .prepare = qp_ir_conv_prepare, .multiply_adds = layer_products)
OP(MATMUL,          "matmul",          matmul,          matmul,          0, .prepare = qp_ir_matmul_prepare, .multiply_adds = matrix_products)

/* images.c */
OP(MAX_POOL,        "max_pool",        pool,   pool,     QP_IR_HAS_WINDOW | QP_IR_COPIES | QP_IR_TAKES_LARGEST | QP_IR_KEEPS_SCALE, .span = QP_SPAN_MAXIMUM)
OP(AVERAGE_POOL,    "average_pool",    pool,   pool,     QP_IR_HAS_WINDOW | QP_IR_AVERAGES | QP_IR_KEEPS_SCALE, .span = QP_SPAN_ADD)
OP(RESIZE_NEAREST,  "resize_nearest",  resize, nearest,  QP_IR_COPIES | QP_IR_KEEPS_SCALE)
OP(RESIZE_BILINEAR, "resize_bilinear", resize, bilinear, QP_IR_AVERAGES | QP_IR_KEEPS_SCALE)
OP(SPACE_TO_BATCH,  "space_to_batch",  space_to_batch, blocks, QP_IR_COPIES | QP_IR_KEEPS_SCALE)
OP(BATCH_TO_SPACE,  "batch_to_space",  batch_to_space, blocks, QP_IR_COPIES | QP_IR_KEEPS_SCALE)

/* elementwise.c, with the formulas in table.c: MAP(id, name, shape rule, traits, formula, ...) */
#define MAP(id, name, rule, traits, ...) OP(id, name, rule, elementwise, QP_IR_IS_ELEMENTWISE | (traits), .formula = __VA_ARGS__)
MAP(ADD,            "add",          elementwise, QP_IR_ADDS | QP_IR_IS_AFFINE | QP_IR_COMMUTES | QP_IR_TAKES_CLAMP | QP_IR_KEEPS_SCALE, sum, .exact = exact_sum, .span = QP_SPAN_ADD)
MAP(SUB,            "sub",          elementwise, QP_IR_ADDS | QP_IR_IS_AFFINE | QP_IR_TAKES_CLAMP | QP_IR_KEEPS_SCALE, difference, .exact = exact_difference, .span = QP_SPAN_SUBTRACT)
MAP(MUL,            "mul",          elementwise, QP_IR_IS_AFFINE | QP_IR_COMMUTES | QP_IR_TAKES_CLAMP, product, .start = 1, .exact = exact_product, .span = QP_SPAN_MULTIPLY)
MAP(DIV,            "div",          elementwise, QP_IR_IS_AFFINE, quotient, .exact = exact_quotient, .span = QP_SPAN_DIVIDE)
MAP(DIV_OR_ZERO,    "div_or_zero",  elementwise, QP_IR_IS_AFFINE, quotient_or_zero)
MAP(FLOOR_DIV,      "floor_div",    elementwise, QP_IR_ROUNDS, floor_quotient, .exact = exact_floor_quotient)
MAP(FLOOR_MOD,      "floor_mod",    elementwise, QP_IR_ROUNDS, floor_remainder, .exact = exact_floor_remainder)
MAP(POW,            "pow",          elementwise, 0, power)
MAP(MAXIMUM,        "maximum",      elementwise, QP_IR_COMMUTES | QP_IR_COPIES, greater, .span = QP_SPAN_MAXIMUM)
MAP(MINIMUM,        "minimum",      elementwise, QP_IR_COMMUTES | QP_IR_COPIES, lesser, .span = QP_SPAN_MINIMUM)
MAP(SELECT,         "select",       select,      QP_IR_COPIES, choice, .span = QP_SPAN_SELECT)
MAP(EQUAL,          "equal",        comparison,  QP_IR_COMMUTES | QP_IR_DECIDES, is_equal, .span = QP_SPAN_EQUAL)
MAP(NOT_EQUAL,      "not_equal",    comparison,  QP_IR_COMMUTES | QP_IR_DECIDES, is_unequal, .span = QP_SPAN_NOT_EQUAL)
MAP(LESS,           "less",         comparison,  QP_IR_DECIDES, is_less, .span = QP_SPAN_LESS)
MAP(LESS_EQUAL,     "less_equal",   comparison,  QP_IR_DECIDES, is_at_most, .span = QP_SPAN_LESS_EQUAL)
MAP(AND,            "and",          logical,     QP_IR_COMMUTES, both)
MAP(OR,             "or",           logical,     QP_IR_COMMUTES, either)
MAP(NOT,            "not",          logical,     0, is_zero)
MAP(CLAMP,          "clamp",        elementwise, QP_IR_TAKES_CLAMP | QP_IR_KEEPS_SCALE, same, .span = QP_SPAN_COPY)
MAP(LEAKY_RELU,     "leaky_relu",   elementwise, QP_IR_KEEPS_SCALE, leaky, .span = QP_SPAN_LEAKY)
MAP(PRELU,          "prelu",        elementwise, QP_IR_KEEPS_SCALE, leaky, .span = QP_SPAN_LEAKY)
MAP(LOGISTIC,       "logistic",     elementwise, QP_IR_GIVES_PROBABILITIES, logistic, .span = QP_SPAN_LOGISTIC)
MAP(HARD_SWISH,     "hard_swish",   elementwise, 0, hard_swish, .span = QP_SPAN_HARD_SWISH)
MAP(GELU,           "gelu",         elementwise, 0, gelu, .span = QP_SPAN_GELU)
MAP(GELU_BY_TANH,   "gelu_by_tanh", elementwise, 0, gelu_by_tanh, .span = QP_SPAN_GELU_BY_TANH)
MAP(TANH,           "tanh",         elementwise, 0, of_tanh, .span = QP_SPAN_TANH)
MAP(ABS,            "abs",          elementwise, 0, of_fabs, .span = QP_SPAN_ABS)
MAP(SIGN,           "sign",         elementwise, 0, sign)
MAP(SQRT,           "sqrt",         elementwise, 0, of_sqrt, .span = QP_SPAN_SQRT)
MAP(RSQRT,          "rsqrt",        elementwise, 0, inverse_root)
MAP(EXP,            "exp",          elementwise, 0, of_exp)
MAP(EXPM1,          "expm1",        elementwise, 0, of_expm1)
MAP(LOG1P,          "log1p",        elementwise, 0, of_log1p)
MAP(LOG,            "log",          elementwise, 0, of_log)
MAP(SIN,            "sin",          elementwise, 0, of_sin)
MAP(COS,            "cos",          elementwise, 0, of_cos)
MAP(ATAN,           "atan",         elementwise, 0, of_atan)
MAP(ERF,            "erf",          elementwise, 0, of_erf, .span = QP_SPAN_ERF)
MAP(ERFC,           "erfc",         elementwise, 0, of_erfc)
MAP(FLOOR,          "floor",        elementwise, QP_IR_ROUNDS, of_floor)
MAP(CEIL,           "ceil",         elementwise, QP_IR_ROUNDS, of_ceil)
MAP(ROUND,          "round",        elementwise, QP_IR_ROUNDS, of_rint)
#undef MAP
OP(CAST,            "cast",         same,        cast,       QP_IR_IS_ELEMENTWISE, .formula = same)
OP(FUNCTION,        "function",     elementwise, function,   QP_IR_IS_ELEMENTWISE)
OP(FAKE_QUANT,      "fake_quant",   elementwise, fake_quant, QP_IR_IS_ELEMENTWISE)
OP(CONVERT,         "convert",      same,        copy,       0) /* to another quantization, or float */

/* reductions.c */
OP(SUM,             "sum",          reduce,    reduce,      QP_IR_REDUCES | QP_IR_KEEPS_SCALE, .prepare = qp_ir_reduce_prepare, .formula = sum)
OP(MEAN,            "mean",         reduce,    reduce,      QP_IR_REDUCES | QP_IR_KEEPS_SCALE | QP_IR_AVERAGES, .prepare = qp_ir_reduce_prepare, .formula = sum)
OP(REDUCE_PROD,     "reduce_prod",  reduce,    reduce,      QP_IR_REDUCES, .prepare = qp_ir_reduce_prepare, .formula = product, .start = 1)
OP(REDUCE_MAX,      "reduce_max",   reduce,    reduce,      QP_IR_REDUCES | QP_IR_KEEPS_SCALE | QP_IR_COPIES | QP_IR_TAKES_LARGEST, .prepare = qp_ir_reduce_prepare, .formula = greater, .start = -INFINITY)
OP(REDUCE_MIN,      "reduce_min",   reduce,    reduce,      QP_IR_REDUCES | QP_IR_KEEPS_SCALE | QP_IR_COPIES, .prepare = qp_ir_reduce_prepare, .formula = lesser, .start = INFINITY)
OP(REDUCE_ANY,      "reduce_any",   reduce,    reduce,      QP_IR_REDUCES, .prepare = qp_ir_reduce_prepare, .formula = either)
OP(REDUCE_ALL,      "reduce_all",   reduce,    reduce,      QP_IR_REDUCES, .prepare = qp_ir_reduce_prepare, .formula = both, .start = 1)
OP(ARG_MAX,         "arg_max",      arg,       arg,         QP_IR_DECIDES | QP_IR_TAKES_LARGEST, .formula = is_less)
OP(ARG_MIN,         "arg_min",      arg,       arg,         QP_IR_DECIDES, .formula = is_greater)
OP(TOP_K,           "top_k",        top_k,     top_k,       QP_IR_DECIDES | QP_IR_TAKES_LARGEST | QP_IR_AVERAGES) /* gives the values, and their indices */
OP(CUMSUM,          "cumsum",       same,      cumsum,      0)
OP(SOFTMAX,         "softmax",      normalize, normalize,   QP_IR_TAKES_LARGEST | QP_IR_GIVES_PROBABILITIES)
OP(LOG_SOFTMAX,     "log_softmax",  normalize, normalize,   0)
OP(L2_NORMALIZE,    "l2_normalize", normalize, normalize,   0)

/* segments.c */
OP(SEGMENT_SUM,     "segment_sum",  segments,  segments,    0, .formula = sum)
OP(SEGMENT_PROD,    "segment_prod", segments,  segments,    0, .formula = product, .start = 1)
OP(SEGMENT_MAX,     "segment_max",  segments,  segments,    0, .formula = greater, .start = -INFINITY)
OP(SEGMENT_MIN,     "segment_min",  segments,  segments,    0, .formula = lesser, .start = INFINITY)

/* boxes.c */
OP(SUPPRESS,        "suppress",     suppress,  suppress,    QP_IR_DECIDES) /* gives the kept boxes' positions, and their number */

/* movement.c */
OP(RESHAPE,         "reshape",      reshape,   copy,      QP_IR_COPIES | QP_IR_ALIASES | QP_IR_KEEPS_SCALE)
OP(TRANSPOSE,       "transpose",    transpose, transpose, QP_IR_COPIES)
OP(SLICE,           "slice",        slice,     slice,     QP_IR_COPIES)
OP(UPDATE_SLICE,    "update_slice", update_slice, update_slice, QP_IR_COPIES) /* operand 0, with operand 1 written at the indices in operand 2 */
OP(BROADCAST,       "broadcast",    broadcast, broadcast, QP_IR_COPIES)
OP(CONCAT,          "concat",       concat,    concat,    QP_IR_COPIES)
OP(PAD,             "pad",          pad,       pad,       QP_IR_COPIES | QP_IR_KEEPS_SCALE | QP_IR_PADS) /* with operand 1, or else zeros */
OP(MIRROR_PAD,      "mirror_pad",   pad,       mirror_pad, QP_IR_COPIES | QP_IR_KEEPS_SCALE | QP_IR_PADS)
OP(GATHER,          "gather",       gather,    gather,    QP_IR_COPIES)
OP(GATHER_ND,       "gather_nd",    gather_nd, gather_nd, QP_IR_COPIES)

/* loops.c */
OP(LOOP,            "loop",         loop,      loop,      QP_IR_CONTROLS)
OP(CARRY,           "carry",        same,      carry,     QP_IR_CONTROLS | QP_IR_OUTLASTS_STEP)
OP(ROW,             "row",          row,       row,       QP_IR_CONTROLS | QP_IR_COPIES)
OP(COLLECT,         "collect",      collect,   collect,   QP_IR_CONTROLS | QP_IR_OUTLASTS_STEP | QP_IR_COPIES)
OP(REPEAT,          "repeat",       repeat,    repeat,    QP_IR_CONTROLS, .prepare = qp_ir_repeat_prepare)
OP(AFTER_LOOP,      "after_loop",   same,      copy,      QP_IR_CONTROLS | QP_IR_COPIES)
OP(WHILE,           "while",        while,     no,        QP_IR_CONTROLS | QP_IR_CALLS) /* its condition, then its body */
OP(LSTM,            "lstm",         lstm,      no,        QP_IR_CONTROLS, .multiply_adds = lstm_products)

/* variables.c */
OP(CALL_ONCE,       "call_once",    effect,    no,        QP_IR_CONTROLS | QP_IR_HAS_EFFECT | QP_IR_CALLS)
OP(VAR_HANDLE,      "var_handle",   same,      no,        QP_IR_CONTROLS)
OP(READ_VARIABLE,   "read_variable", read,     no,        QP_IR_CONTROLS)
OP(ASSIGN_VARIABLE, "assign_variable", effect, no,        QP_IR_CONTROLS | QP_IR_HAS_EFFECT)
