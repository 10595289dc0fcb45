#include "lib/tflite/micro/header.h"

#include "lib/tflite/micro/arena.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/param.h>

typedef struct writer {
    qp_ctx *ctx;
    qp_buffer text;
    qp_map identifiers;
} writer;

static void put(writer *w, const char *text)
{
    qp_buffer_add(w->ctx, &w->text, qp_str_of(text));
}

#define PRINT(w, ...) put(w, qp_format((w)->ctx, __VA_ARGS__).data)

/* Names */

static bool is_letter_or_digit(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

/* An octal escape ends after three digits, whatever follows, unlike a hexadecimal one. */
static void put_string(writer *w, qp_str name)
{
    enum { LONGEST = 4095 }; /* that every compiler takes */
    put(w, "\"");
    for (const char *c = name.data; c < name.data + MIN(name.size, LONGEST); c++)
        if (is_letter_or_digit(*c) || (*c && strchr(" _-./:", *c)))
            qp_push(w->ctx, &w->text, *c);
        else
            PRINT(w, "\\%03o", (unsigned char)*c);
    put(w, "\"");
}

/* C++ reserves double underscores, so each run of other bytes becomes a single one. */
static qp_str identifier_for(writer *w, const char *side, qp_str name, size_t index)
{
    enum { LONGEST = 100 };
    qp_buffer word = { 0 };
    qp_buffer_add(w->ctx, &word, qp_format(w->ctx, "model_index_of_%s", side));
    for (size_t i = 0; i < MIN(name.size, LONGEST); i++) {
        if (!is_letter_or_digit(name.data[i]))
            continue;
        if (i == 0 || !is_letter_or_digit(name.data[i - 1]))
            qp_push(w->ctx, &word, '_');
        qp_push(w->ctx, &word, name.data[i]);
    }
    qp_str identifier = qp_concat(w->ctx, qp_buffer_str(&word));
    while (qp_map_get(&w->identifiers, identifier))
        identifier = qp_format(w->ctx, "%s_%zu", identifier.data, index);
    *qp_map_slot(w->ctx, &w->identifiers, identifier) = w;
    return identifier;
}

/* Inputs and outputs */

static void put_float(writer *w, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%#.9gf", number);
    put(w, isnan(number) ? "NAN" : isinf(number) ? (number < 0 ? "-INFINITY" : "INFINITY") : text);
}

static void put_integer(writer *w, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%.0f", number + 0.0);
    /* A double rounds the ends of this type, and no literal gives the lower one. */
    put(w, number >= 0x1p63 ? "INT64_MAX" : number <= -0x1p63 ? "INT64_MIN" : text);
}

static const char *c_type(const writer *w, qp_dtype dtype)
{
    return dtype == QP_FLOAT32 ? "float"
           : dtype == QP_BOOL  ? "uint8_t"
                               : qp_format(w->ctx, "%s_t", qp_dtype_name(dtype)).data;
}

static void put_test_data(writer *w, const char *side, size_t index, const qp_ir_value *value,
                          const qp_test_tensor *test)
{
    size_t in_line = qp_ir_is_real(value) ? 6 : 16;
    PRINT(w, "QUANTD_DATA %s model_test_%s_%zu[%zu] = {", c_type(w, value->dtype), side, index,
          MAX(value->count, 1));
    for (size_t i = 0; i < MAX(value->count, 1); i++) {
        put(w, i % in_line ? " " : "\n    ");
        (qp_ir_is_real(value) ? put_float : put_integer)(w, value->count ? test->elements[i] : 0);
        put(w, ",");
        qp_spend(w->ctx, 100);
    }
    put(w, "\n};\n");
}

static void put_description(writer *w, const char *side, size_t index, const qp_ir_port *port,
                            const qp_test_tensor *test)
{
    const qp_ir_value *value = port->value;
    put(w, "    { ");
    put_string(w, port->key);
    PRINT(w, ", %zu, \"%s\", %d, { %s", index, qp_dtype_name(value->dtype), value->shape.rank,
          value->shape.rank ? "" : "0");
    for (int axis = 0; axis < value->shape.rank; axis++)
        PRINT(w, "%s%" PRId64, axis ? ", " : "", value->shape.dims[axis]);
    PRINT(w, " }, %zu, ", value->count * qp_dtype_size(value->dtype));
    put_float(w, value->quantization.scale);
    PRINT(w, ", %" PRId32 ", model_test_%s_%zu, ", value->quantization.zero_point, side, index);
    put_float(w, test->tolerance);
    put(w, " },\n");
}

static void put_side(writer *w, const char *side, qp_ir_ports ports, const qp_test_tensor *tests)
{
    put(w, "\nenum {\n");
    for (size_t i = 0; i < ports.count; i++)
        PRINT(w, "    %s = %zu,\n", identifier_for(w, side, ports.items[i].key, i).data, i);
    PRINT(w, "    model_%s_count = %zu\n};\n\n", side, ports.count);
    if (!ports.count)
        return;
    for (size_t i = 0; i < ports.count; i++)
        put_test_data(w, side, i, ports.items[i].value, &tests[i]);
    PRINT(w, "\nQUANTD_DATA struct model_tensor model_%ss[model_%s_count] = {\n", side, side);
    for (size_t i = 0; i < ports.count; i++)
        put_description(w, side, i, &ports.items[i], &tests[i]);
    put(w, "};\n");
}

/* Operators */

static qp_strs list_operators(qp_ctx *ctx, const qp_lite_model *model)
{
    qp_strs names = { 0 };
    QP_EACH (graph, model->graphs)
        QP_EACH (node, graph->nodes)
            if (!QP_ANY(name, names, qp_str_equal(*name, node->op_name)))
                qp_push(ctx, &names, node->op_name);
    return names;
}

/* The resolver's methods have the operators' names in camel case, as in AddConv2D. */
static void put_method(writer *w, qp_str operator_name)
{
    static const char *const odd_words[] = { "2D", "MatMul", "CumSum", "PadV2", "LSTM" };
    put(w, "Add");
    for (qp_str word; qp_str_split(&operator_name, '_', &word);) {
        size_t start = w->text.count;
        for (size_t i = 0; i < word.size; i++)
            qp_push(w->ctx, &w->text,
                    (char)(i && word.data[i] >= 'A' ? word.data[i] - 'A' + 'a' : word.data[i]));
        for (size_t i = 0; i < QP_LENGTH(odd_words); i++)
            if (strlen(odd_words[i]) == word.size &&
                strncasecmp(odd_words[i], word.data, word.size) == 0)
                memcpy(w->text.items + start, odd_words[i], word.size);
    }
}

static void put_resolver(writer *w, qp_strs operators)
{
    put(w,
        "\n#ifdef __cplusplus\n"
        "/* For a tflite::MicroMutableOpResolver<model_operator_count>. False if it is full. */\n"
        "extern \"C++\" template <typename Resolver> bool model_add_operators(Resolver &resolver)\n"
        "{\n"
        "    int status = 0;\n");
    QP_EACH (name, operators) {
        put(w, "    status |= resolver.");
        put_method(w, *name);
        put(w, "();\n");
    }
    put(w, operators.count ? "" : "    (void)resolver;\n");
    put(w, "    return status == 0;\n}\n#endif\n");
}

/* The whole */

static void put_bytes(writer *w, qp_str bytes)
{
    enum { IN_LINE = 16 };
    static const char digits[] = "0123456789abcdef";
    qp_reserve(w->ctx, &w->text, bytes.size * 6 + bytes.size / IN_LINE * 4 + 256);
    put(w, "\nQUANTD_ALIGNED QUANTD_DATA unsigned char model_data[model_data_size] = {");
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned byte = (unsigned char)bytes.data[i];
        const char text[] = { ' ', '0', 'x', digits[byte >> 4], digits[byte & 15], ',' };
        if (i % IN_LINE == 0) {
            put(w, "\n   ");
            qp_spend(w->ctx, IN_LINE * sizeof text);
        }
        qp_buffer_add(w->ctx, &w->text, (qp_str){ text, sizeof text });
    }
    put(w, "\n};\n");
}

static void put_instructions(writer *w, bool has_variables, bool is_sample)
{
    put(w, "/* A model for TensorFlow Lite Micro, quantized by quantd.\n"
           " *\n"
           " *     alignas(16) static uint8_t arena[model_arena_size];\n"
           " *     static tflite::MicroMutableOpResolver<model_operator_count> resolver;\n"
           " *     model_add_operators(resolver);\n");
    put(w, has_variables
               ? " *     auto *allocator = tflite::MicroAllocator::Create(arena, sizeof arena);\n"
                 " *     static tflite::MicroInterpreter interpreter(tflite::GetModel(model_data), "
                 "resolver, allocator,\n"
                 " *         tflite::MicroResourceVariables::Create(allocator, "
                 "model_variable_count));\n"
               : " *     static tflite::MicroInterpreter interpreter(tflite::GetModel(model_data), "
                 "resolver,\n"
                 " *                                                 arena, sizeof arena);\n");
    PRINT(w,
          " *     interpreter.AllocateTensors();\n"
          " *\n"
          " * To test it, copy the test_data of each of model_inputs to interpreter.input(index), "
          "call\n"
          " * Invoke() for the first time, and compare interpreter.output(index) with the "
          "test_data of\n"
          " * each of model_outputs. The test's input is %s.\n"
          " *\n"
          " * For several models, include each header in a source file or a namespace of its own. "
          "*/\n",
          is_sample ? "the first of the samples that quantd was given" : "noise");
}

static const char declarations[] =
    "#include <math.h>\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "\n"
    "#if defined(__cplusplus)\n"
    "#define QUANTD_ALIGNED alignas(16)\n"
    "#elif defined(__GNUC__)\n"
    "#define QUANTD_ALIGNED __attribute__((aligned(16)))\n"
    "#else\n"
    "#define QUANTD_ALIGNED _Alignas(16)\n"
    "#endif\n"
    "#ifdef __GNUC__\n"
    "#define QUANTD_DATA __attribute__((unused)) static const\n"
    "#else\n"
    "#define QUANTD_DATA static const\n"
    "#endif\n"
    "\n"
    "struct model_tensor {\n"
    "    const char *name;\n"
    "    int index;\n"
    "    const char *type;\n"
    "    int rank;\n"
    "    int32_t shape[%d];\n"
    "    size_t bytes;\n"
    "    float scale; /* real = scale * (stored - zero_point); 0 if it is not quantized */\n"
    "    int32_t zero_point;\n"
    "    const void *test_data;\n"
    "    float test_tolerance; /* how far rounding may take a stored output from test_data */\n"
    "};\n"
    "\n"
    "enum {\n"
    "    model_data_size = %zu,\n"
    "    model_arena_size = %zu,\n"
    "    model_operator_count = %zu,\n"
    "    model_variable_count = %zu\n"
    "};\n";

/* FNV-1a. The guard is the model's own, so that another model's header is never skipped for it. */
static uint64_t fingerprint(qp_str bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (unsigned char)bytes.data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

qp_str qp_write_header(const qp_ir *file, const qp_lite_model *model, size_t arena_bytes,
                       const qp_test_vector *test)
{
    writer w = { .ctx = file->ctx };
    qp_strs operators = list_operators(w.ctx, model);
    size_t variable_count = qp_count_variables(w.ctx, model);
    const char *guard =
        qp_format(w.ctx, "QUANTD_MODEL_%016" PRIX64 "_H", fingerprint(model->file.bytes)).data;
    put_instructions(&w, variable_count, test->is_sample);
    PRINT(&w, "#ifndef %s\n#define %s\n\n", guard, guard);
    PRINT(&w, declarations, QP_MAX_RANK, model->file.bytes.size, arena_bytes,
          MAX(operators.count, 1), variable_count);
    put_resolver(&w, operators);
    qp_ir_ports inputs = file->inputs, outputs = file->outputs;
    inputs.count -= file->variable_count;
    outputs.count -= file->variable_count;
    put_side(&w, "input", inputs, test->inputs);
    put_side(&w, "output", outputs, test->outputs);
    put_bytes(&w, model->file.bytes);
    put(&w, "\n#undef QUANTD_ALIGNED\n#undef QUANTD_DATA\n\n#endif\n");
    return qp_buffer_str(&w.text);
}
