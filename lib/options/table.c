/* The table of options, and their parser. The command line, the API's description and the report
 * all read this table, so a new option is one row here and one field of qp_options. */
#include "lib/options/table.h"

#include "lib/formats/json.h"
#include "lib/options/precision.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    TRAINING = 1 << QP_MODE_TRAINING,
    EVAL = 1 << QP_MODE_EVAL,
    QDQ = 1 << QP_MODE_QDQ_TRAINING,
    CALIBRATED = 1 << QP_MODE_OBSERVE | 1 << QP_MODE_CONVERT,
    WEIGHTS = 1 << QP_MODE_WEIGHTS,
    TFLITE = 1 << QP_MODE_TFLITE,
    FAKE = TRAINING | EVAL | CALIBRATED | TFLITE,
    ALL = FAKE | QDQ | WEIGHTS,
    GRAPHS = ALL & ~TFLITE,
};

typedef struct option {
    qp_option_info info;
    size_t offset;
    unsigned modes;
    const char *absent; /* the word that unsets it; NULL if it must have a value */
} option;

/* In the order of their enumerations. */
static const char *const modes[] = { "training", "eval",    "qdq-training", "observe",
                                     "convert",  "weights", "tflite",       NULL };
static const char *const rule_sets[] = { "full", "contrib", NULL };
static const char *const io_types[] = { "integer", "float", NULL };
/* As qp_device_name numbers them. */
static const char *const devices[] = { "litert",    "micro",     "ethos-u55",
                                       "ethos-u65", "ethos-u85", NULL };
static const char *const pixel_scales[] = { "0..1", "-1..1", "0..255", "imagenet", NULL };
static const char *const variable_kinds[] = { "ref", "resource", NULL };
static const char *const targets[] = { "converter", "tflite", NULL };
static const char *const containers[] = { "same",       "graphdef", "metagraph",
                                          "savedmodel", "header",   NULL };
static const char *const encodings[] = { "same", "binary", "text", NULL };

#define OPTIONAL(field, kind, used_by, default_text, word, ...)                                    \
    {                                                                                              \
        { .name = #field, .type = QP_OPTION_##kind, .fallback = (default_text), __VA_ARGS__ },     \
            offsetof(qp_options, field), (used_by), (word)                                         \
    }
#define OPTION(field, kind, used_by, default_text, ...)                                            \
    OPTIONAL(field, kind, used_by, default_text, NULL, __VA_ARGS__)
#define BITS .low = 2, .high = 16
#define BYTES .low = 1, .high = 1e15
#define STEPS .low = 0, .high = 1e15

static const option table[] = {
    OPTION(mode, CHOICE, ALL, NULL, .choices = modes,
           .help = "What to make of the model; by default tflite for ONNX, for a .tflite or if "
                   "samples are sent, "
                   "and else training"),
    OPTION(rules, CHOICE, ALL, "full", .choices = rule_sets,
           .help = "Where quantizers go: wherever int8 needs them, or as tf.contrib.quantize did"),
    OPTION(weight_bits, INTEGER, FAKE | WEIGHTS, "8", BITS, .help = "Bits of each weight"),
    OPTION(activation_bits, INTEGER, FAKE, "8", BITS, .help = "Bits of each activation"),
    OPTION(bits, INTEGER, QDQ, "8", BITS, .help = "Bits of each value, in qdq-training"),
    OPTION(symmetric, BOOLEAN, FAKE, "false",
           .help = "Centre activation ranges on zero; under rules=contrib and in convert, those of "
                   "weights too"),
    OPTION(per_channel, BOOLEAN, FAKE | WEIGHTS, "true",
           .help = "One weight range for each output channel, where the converter takes it; "
                   "never under rules=contrib"),
    OPTION(quant_delay, INTEGER, TRAINING, "0", STEPS,
           .help = "The training step at which quantizers start"),
    OPTIONAL(freeze_bn_delay, INTEGER, TRAINING, NULL, "never", STEPS,
             .help = "The training step at which batch norm switches to its moving statistics; "
                     "by default, never"),
    OPTION(ema_decay, NUMBER, TRAINING | EVAL | QDQ, "0.999", .low = 0, .high = 0.9999999,
           .help = "Decay of the moving averages of activation ranges"),
    OPTION(scope, TEXT, ALL, NULL, .help = "Rewrite only the nodes under this name scope"),
    OPTION(exclude, TEXT, ALL, NULL,
           .help = "Leave in float the nodes that match these comma-separated globs"),
    OPTION(inputs, TEXT, ALL, NULL,
           .help = "The model's inputs, comma-separated, each as NAME or NAME@1x49x10"),
    OPTION(outputs, TEXT, ALL, NULL,
           .help = "The model's outputs, comma-separated, each as NAME or NAME:1"),
    OPTION(strict, BOOLEAN, FAKE | QDQ, "false",
           .help = "Refuse the model if a float op remains between its inputs and outputs"),
    OPTION(signature, TEXT, ALL, NULL,
           .help = "The signature of a SavedModel; by default serving_default, or the only one"),
    OPTION(tags, TEXT, ALL, NULL,
           .help = "The comma-separated tags of a SavedModel; by default serve, or the only set"),
    OPTION(container, CHOICE, ALL, "same", .choices = containers,
           .help = "The container of the result; header gives the file of mode=tflite as a C "
                   "header for TensorFlow Lite Micro"),
    OPTION(encoding, CHOICE, GRAPHS, "same", .choices = encodings,
           .help = "The encoding of the result"),
    OPTION(precision, TEXT, TRAINING | EVAL | TFLITE, NULL,
           .help = "The precision of single layers, as comma-separated GLOB:FORMAT, where the last "
                   "match wins; FORMAT is w4a8, w8a8, w8a16 or float"),
    OPTION(tune, BOOLEAN, TFLITE, "true",
           .help = "Use the samples to bring the result closer to float than plain ranges do"),
    OPTIONAL(min_snr, NUMBER, TFLITE, NULL, "none", .low = 0, .high = 1000,
             .help = "The signal-to-noise ratio in dB that every output must reach; the fewest "
                     "layers are raised to 16 bits or to float until it does"),
    OPTION(io, CHOICE, TFLITE, "integer", .choices = io_types,
           .help = "Whether the file takes and gives quantized integers, or floats"),
    OPTION(device, CHOICE, TFLITE, "litert", .choices = devices,
           .help = "Where the file must run: in LiteRT, also in TensorFlow Lite Micro, or also on "
                   "an Ethos-U NPU"),
    OPTIONAL(max_flash, INTEGER, TFLITE, NULL, "none", BYTES,
             .help = "The most bytes that the file may take; the layers that lose least by it get "
                     "4-bit weights until it fits"),
    OPTIONAL(
        max_ram, INTEGER, TFLITE, NULL, "none", BYTES,
        .help =
            "The most bytes that Micro's arena may take or, for device=litert, the activations"),
    OPTION(variables, CHOICE, TRAINING | EVAL, "ref", .choices = variable_kinds,
           .help = "The kind of the new variables; TensorFlow 2 trains resource variables eagerly"),
    OPTION(target, CHOICE, TRAINING | EVAL, "converter", .choices = targets,
           .help = "What will convert the trained graph: the stock converter, or mode=tflite, for "
                   "which training learns every range, the inputs' too"),
    OPTIONAL(min_r2, NUMBER, TFLITE, "0.9", "off", .low = 0, .high = 1,
             .help = "The R squared under which an output has lost its task, so that tensors are "
                     "raised to 16 bits "
                     "or to float; off gives the plain file, as do weight_bits, activation_bits, "
                     "precision and tune=false"),
    OPTION(states, TEXT, TFLITE, NULL,
           .help = "The outputs that are fed back to inputs, as comma-separated INPUT=OUTPUT; "
                   "those inputs need no samples, and the samples are one sequence"),
    OPTIONAL(sample_rate, INTEGER, TFLITE, NULL, "none", .low = 1, .high = 1e7,
             .help = "The sample rate in hertz of the sound, for a model that read it from a WAV "
                     "file; by default 16000 for clips of 16000 samples"),
    OPTION(channels_last, BOOLEAN, TFLITE, "false",
           .help = "Move the channels of the inputs and outputs that have them first to the "
                   "end; the samples keep the model's own layout"),
    OPTIONAL(pixels, CHOICE, CALIBRATED | TFLITE, NULL, "none", .choices = pixel_scales,
             .help = "For samples that are pictures: the scale on which the model takes their "
                     "pixels; imagenet is 0..1 less torchvision's means, over its standard "
                     "deviations"),
};

_Static_assert(QP_LENGTH(table) <= 64, "qp_options.given has a bit for each option");

const qp_option_info *qp_option_at(size_t index)
{
    return index < QP_LENGTH(table) ? &table[index].info : NULL;
}

const char *qp_mode_name(qp_mode mode)
{
    return modes[mode];
}

static void *field_of(const qp_options *options, const option *row)
{
    return (char *)options + row->offset;
}

static const option *nearest_option(qp_str name)
{
    const option *nearest = table;
    size_t least = SIZE_MAX;
    for (const option *row = table; row < table + QP_LENGTH(table); row++) {
        size_t distance = qp_str_distance(name, qp_str_of(row->info.name));
        if (distance < least) {
            least = distance;
            nearest = row;
        }
    }
    return nearest;
}

static uint64_t bit_of(const option *row)
{
    return UINT64_C(1) << (row - table);
}

bool qp_option_was_given(const qp_options *options, const char *name)
{
    return options->given & bit_of(nearest_option(qp_str_of(name)));
}

static int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

bool qp_parse_truth(const char *text, bool *truth)
{
    static const char *const words[] = {
        "false", "true", "0", "1", "no", "yes", "off", "on", NULL
    };
    int found = *text ? find_word(words, text) : 1;
    if (found >= 0)
        *truth = found % 2;
    return found >= 0;
}

/* Stores a value that is not text, if it is one that the option takes. */
static bool parse(const option *row, const char *text, void *field)
{
    const qp_option_info *info = &row->info;
    if (info->type == QP_OPTION_CHOICE) {
        int choice = find_word(info->choices, text);
        bool is_valid = choice >= 0 || (row->absent && strcasecmp(text, row->absent) == 0);
        if (is_valid)
            memcpy(field, &choice, sizeof choice);
        return is_valid;
    }
    if (info->type == QP_OPTION_BOOLEAN)
        return qp_parse_truth(text, field);
    bool is_integer = info->type == QP_OPTION_INTEGER;
    if (row->absent && strcasecmp(text, row->absent) == 0) {
        if (is_integer)
            *(int64_t *)field = QP_NEVER;
        else
            *(double *)field = NAN;
        return true;
    }
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || strpbrk(text, "xX") || !(number >= info->low) ||
        number > info->high || (is_integer && number != (double)(int64_t)number))
        return false;
    if (is_integer)
        *(int64_t *)field = (int64_t)number;
    else
        *(double *)field = number;
    return true;
}

static qp_code refuse_value(const option *row, qp_str value, qp_error *error)
{
    const qp_option_info *info = &row->info;
    char wanted[128] = "true or false";
    if (info->type == QP_OPTION_CHOICE) {
        size_t used = 0;
        for (const char *const *choice = info->choices; *choice; choice++)
            used += (size_t)snprintf(wanted + used, sizeof wanted - used, "%s%s",
                                     used ? ", " : "one of ", *choice);
    } else if (info->type != QP_OPTION_BOOLEAN) {
        snprintf(wanted, sizeof wanted, "a %snumber from %.16g to %.16g%s%s",
                 info->type == QP_OPTION_INTEGER ? "whole " : "", info->low, info->high,
                 row->absent ? ", or " : "", row->absent ? row->absent : "");
    }
    return qp_error_set(error, QP_ERR_INVALID_OPTION, "option \"%s\" must be %s, not \"%.*s\"",
                        info->name, wanted, QP_SHOW(value));
}

qp_code qp_options_set(qp_options *options, const char *name, const char *value, qp_error *error)
{
    const option *row = nearest_option(qp_str_of(name));
    if (strcmp(row->info.name, name) != 0)
        return qp_error_set(error, QP_ERR_INVALID_OPTION,
                            "there is no option \"%.*s\"; the nearest is \"%s\"",
                            QP_SHOW(qp_str_of(name)), row->info.name);
    if (row->info.type == QP_OPTION_TEXT) {
        char *copy = strdup(value);
        if (!copy)
            return qp_error_set(error, QP_ERR_NO_MEMORY, "out of memory");
        qp_str *text = field_of(options, row);
        free((void *)text->data);
        *text = qp_str_of(copy);
    } else if (!parse(row, value, field_of(options, row))) {
        return refuse_value(row, qp_str_of(value), error);
    }
    options->given |= bit_of(row);
    if (!qp_option_was_given(options, "per_channel"))
        options->per_channel = options->rules == QP_RULES_FULL;
    bool is_header = options->container == QP_CONTAINER_HEADER;
    if (!qp_option_was_given(options, "mode"))
        options->mode = is_header ? QP_MODE_TFLITE : QP_MODE_TRAINING;
    if (!qp_option_was_given(options, "device"))
        options->device = is_header ? QP_DEVICE_MICRO : QP_DEVICE_LITERT;
    /* A caller who chooses the precision gets that precision. */
    const option *least = nearest_option(QP_STR("min_r2"));
    bool is_chosen = qp_option_was_given(options, "weight_bits") ||
                     qp_option_was_given(options, "activation_bits") || options->precision.size ||
                     !options->tune;
    if (!(options->given & bit_of(least)))
        parse(least, is_chosen ? least->absent : least->info.fallback, &options->min_r2);
    return QP_OK;
}

qp_options *qp_options_new(void)
{
    qp_options *options = calloc(1, sizeof *options);
    if (!options)
        return NULL;
    for (const option *row = table; row < table + QP_LENGTH(table); row++)
        if (row->info.fallback || row->absent)
            parse(row, row->info.fallback ? row->info.fallback : row->absent,
                  field_of(options, row));
    return options;
}

void qp_options_free(qp_options *options)
{
    for (const option *row = table; options && row < table + QP_LENGTH(table); row++)
        if (row->info.type == QP_OPTION_TEXT)
            free((void *)((qp_str *)field_of(options, row))->data);
    free(options);
}

qp_code qp_options_check(const qp_options *options, qp_error *error)
{
    bool is_contrib = options->rules == QP_RULES_CONTRIB;
    const char *conflict = NULL;
    if (is_contrib && options->per_channel)
        conflict = "rules=contrib has one range for all channels: drop per_channel, or use "
                   "rules=full";
    else if (is_contrib && options->precision.size && !qp_mode_is_frozen(options->mode))
        conflict = "rules=contrib has one precision for all layers: drop precision, or use "
                   "rules=full";
    else if (is_contrib && qp_trains_for_tflite(options))
        conflict = "rules=contrib has no quantizers but those of tf.contrib.quantize: drop target, "
                   "or use rules=full";
    else if (options->mode == QP_MODE_TFLITE && options->weight_bits != 4 &&
             options->weight_bits != 8)
        conflict = "TensorFlow Lite has kernels for weights of 4 and 8 bits only: set weight_bits "
                   "to one of those";
    else if (options->mode == QP_MODE_TFLITE && options->activation_bits != 8 &&
             options->activation_bits != 16)
        conflict = "TensorFlow Lite has kernels for activations of 8 and 16 bits only: set "
                   "activation_bits to one of those";
    else if (options->container == QP_CONTAINER_SAVEDMODEL && !qp_mode_is_frozen(options->mode))
        conflict = "container=savedmodel needs a frozen graph: use it with mode=observe, convert "
                   "or weights, or ask for container=metagraph";
    else if (options->container == QP_CONTAINER_HEADER && options->mode != QP_MODE_TFLITE)
        conflict = "container=header holds a TensorFlow Lite file: leave out the mode, or ask for "
                   "another container";
    else if (options->container == QP_CONTAINER_HEADER && options->device == QP_DEVICE_LITERT)
        conflict = "container=header is for TensorFlow Lite Micro, which may refuse a file for "
                   "device=litert: leave out the device, or set it to micro";
    return conflict ? qp_error_set(error, QP_ERR_INVALID_OPTION, "%s", conflict)
                    : qp_precision_check(options->precision, error);
}

static bool applies(const option *row, const qp_options *options)
{
    return row->modes >> options->mode & 1;
}

void qp_options_warn_ignored(qp_ctx *ctx, const qp_options *options)
{
    for (const option *row = table; row < table + QP_LENGTH(table); row++)
        if ((options->given & bit_of(row)) && !applies(row, options))
            qp_warn(ctx, "option_ignored",
                    qp_format(ctx, "mode=%s ignores the option \"%s\"", modes[options->mode],
                              row->info.name));
    if (options->mode == QP_MODE_TFLITE && options->container != QP_CONTAINER_SAME &&
        options->container != QP_CONTAINER_HEADER)
        qp_warn(ctx, "option_ignored",
                QP_STR("mode=tflite ignores the option \"container\", unless it is header"));
}

static void write_value(qp_json *out, const qp_option_info *info, const void *field)
{
    if (info->type == QP_OPTION_CHOICE && *(const int *)field >= 0) {
        qp_json_word(out, info->name, info->choices[*(const int *)field]);
    } else if (info->type == QP_OPTION_BOOLEAN) {
        qp_json_bool(out, info->name, *(const bool *)field);
    } else if (info->type == QP_OPTION_NUMBER) {
        qp_json_number(out, info->name, *(const double *)field);
    } else if (info->type == QP_OPTION_INTEGER && *(const int64_t *)field != QP_NEVER) {
        qp_json_integer(out, info->name, *(const int64_t *)field);
    } else if (info->type == QP_OPTION_TEXT && ((const qp_str *)field)->size) {
        qp_json_text(out, info->name, *(const qp_str *)field);
    } else {
        qp_json_null(out, info->name);
    }
}

qp_str qp_options_describe(qp_ctx *ctx, const qp_options *options)
{
    qp_json out = { .ctx = ctx };
    qp_json_open(&out, NULL, QP_OBJECT);
    for (const option *row = table; row < table + QP_LENGTH(table); row++)
        if (applies(row, options))
            write_value(&out, &row->info, field_of(options, row));
    qp_json_close(&out);
    return qp_buffer_str(&out.text);
}
