#include "lib/tensorflow/graph/functions/ports.h"

enum { OP_LIST_OP = 1, OP_NAME = 1, OP_OUTPUT = 3 };
enum { ARGUMENT_NAME = 1, ARGUMENT_NUMBER_ATTR = 5, ARGUMENT_TYPE_LIST_ATTR = 6 };

typedef struct output {
    qp_str name;
    const char *length_attr; /* a number or a list of types; NULL for one tensor */
    bool is_only;            /* that the model reads of its op, so it has every port */
} output;

typedef QP_VEC(output) output_list;

/* Ops, and their output arguments. "name*attribute" is a list of that length. */
typedef struct row {
    const char *ops, *outputs;
} row;

static const row known_outputs[] = {
    { "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
      "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3" },
    { "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
      "x_backprop scale_backprop offset_backprop" },
    { "Switch RefSwitch", "output_false output_true" },
    { "Merge RefMerge", "output value_index" },
    { "BroadcastGradientArgs", "r0 r1" },
    { "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", "loss backprop" },
    { "CTCLoss CTCLossV2", "loss gradient" },
    { "CTCGreedyDecoder", "decoded_indices decoded_values decoded_shape log_probability" },
    { "CTCBeamSearchDecoder", "decoded_indices*top_paths decoded_values*top_paths "
                              "decoded_shape*top_paths log_probability" },
    { "TopK TopKV2 ApproxTopK", "values indices" },
    { "Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "y idx count" },
    { "ListDiff", "out idx" },
    { "MaxPoolWithArgmax", "output argmax" },
    { "Qr", "q r" },
    { "Svd", "s u v" },
    { "Eig SelfAdjointEigV2", "e v" },
    { "NonMaxSuppressionV4", "selected_indices valid_outputs" },
    { "NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs" },
    { "CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections" },
    { "LSTMBlockCell BlockLSTM BlockLSTMV2", "i cs f o ci co h" },
    { "GRUBlockCell", "r u c h" },
    { "CudnnRNN CudnnRNNV2 CudnnRNNV3", "output output_h output_c reserve_space host_reserved" },
    { "QuantizeV2", "output output_min output_max" },
    { "DecodeWav", "audio sample_rate" },
    { "StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "key counter alg" },
    { "StatelessRandomGetAlg", "alg" },
    { "ReadVariableOp TensorArrayReadV3 TensorArrayGatherV3", "value" },
    { "TensorArrayV3", "handle flow" },
    { "TensorArrayConcatV3", "value lengths" },
    { "TensorArrayWriteV3 TensorArrayScatterV3 TensorArraySplitV3", "flow_out" },
    { "TensorArraySizeV3 LookupTableSizeV2", "size" },
    { "TensorListStack", "tensor" },
    { "TensorListPopBack", "output_handle tensor" },
    { "TensorListConcat TensorListConcatV2", "tensor lengths" },
    { "TensorListGather LookupTableFind LookupTableFindV2", "values" },
    { "LookupTableExport LookupTableExportV2", "keys values" },
    { "StringSplit StringSplitV2", "indices values shape" },
    { "StringNGrams", "ngrams ngrams_splits" },
    { "UnicodeDecode UnicodeDecodeWithOffsets", "row_splits char_values char_to_byte_starts" },
    { "SparseReshape", "output_indices output_shape" },
    { "SparseConcat SparseCross SparseReorder SparseSlice",
      "output_indices output_values output_shape" },
    { "SparseFillEmptyRows", "output_indices output_values empty_row_indicator reverse_index_map" },
    { "RaggedRange", "rt_nested_splits rt_dense_values" },
    { "RaggedGather", "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values" },
    { "RaggedTensorToSparse", "sparse_indices sparse_values sparse_dense_shape" },
    { "ParseExample",
      "sparse_indices*Nsparse sparse_values*Nsparse sparse_shapes*Nsparse dense_values" },
    { "ParseExampleV2 ParseSingleExample",
      "sparse_indices*num_sparse sparse_values*num_sparse sparse_shapes*num_sparse "
      "dense_values*Tdense ragged_values*ragged_value_types ragged_row_splits" },
};

/* The other ops that freezing may add, which a model's op list then lacks. */
static const row added_outputs[] = {
    { "BiasAdd Const Enter Exit GatherNd GatherV2 Identity LoopCond Max Mean NextIteration Reshape "
      "Select Shape Size Squeeze StopGradient",
      "output" },
    { "Abs Cast LogicalNot Neg Rsqrt ZerosLike", "y" },
    { "Add AddV2 Equal LogicalAnd Maximum Mul RealDiv SquaredDifference Sub", "z" },
    { "IdentityN", "output*T" },
};

/* No op of TensorFlow has one of these as any but its first output argument. */
static const char first_outputs[] =
    "output y z out handle product activations softmax logsoftmax sum resource ref output_ref "
    "outputs components output_handle item length element_shape table_handle resized_images crops "
    "image contents spectrogram selected_indices patches transformed_images diagonal band merged "
    "dense bins result precision tensors filename is_initialized optional has_value backprops "
    "summary offset";

static void add_output(qp_ctx *ctx, output_list *outputs, qp_str name, qp_str length_attr)
{
    qp_push(ctx, outputs,
            (output){ .name = name, length_attr.size ? qp_concat(ctx, length_attr).data : NULL });
}

static output_list *parse_row(qp_ctx *ctx, qp_str text)
{
    output_list *outputs = qp_new(ctx, output_list);
    for (qp_str word, name; qp_str_split(&text, ' ', &word) && qp_str_split(&word, '*', &name);)
        add_output(ctx, outputs, name, word);
    return outputs;
}

static output_list *parse_op_def(qp_ctx *ctx, qp_str op_def)
{
    output_list *outputs = qp_new(ctx, output_list);
    QP_EACH_FIELD (field, op_def, OP_OUTPUT) {
        qp_str number = qp_wire_bytes(field.bytes, ARGUMENT_NUMBER_ATTR);
        add_output(ctx, outputs, qp_wire_bytes(field.bytes, ARGUMENT_NAME),
                   number.size ? number : qp_wire_bytes(field.bytes, ARGUMENT_TYPE_LIST_ATTR));
    }
    return outputs;
}

static void add_rows(qp_ctx *ctx, qp_map *op_outputs, const row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        output_list *outputs = parse_row(ctx, qp_str_of(rows[i].outputs));
        for (qp_str ops = qp_str_of(rows[i].ops), op; qp_str_split(&ops, ' ', &op);)
            *qp_map_slot(ctx, op_outputs, op) = outputs;
    }
}

qp_map qp_op_outputs_read(qp_ctx *ctx, const qp_graph *graph)
{
    qp_map op_outputs = { 0 };
    add_rows(ctx, &op_outputs, known_outputs, QP_LENGTH(known_outputs));
    QP_EACH_FIELD (op, graph->op_list, OP_LIST_OP) {
        output_list *outputs = parse_op_def(ctx, op.bytes);
        *qp_map_slot(ctx, &op_outputs, qp_wire_bytes(op.bytes, OP_NAME)) = outputs;
    }
    return op_outputs;
}

/* -1 if the attribute is absent, or stands for one of the function's. */
static int64_t length_of(const qp_node *node, const char *attr)
{
    if (!qp_wire_find(qp_attr_find(node, attr), QP_ATTR_LIST).number)
        return qp_attr_int(node, attr, -1);
    int64_t length = 0;
    qp_repeated types = qp_attr_list(node, attr, QP_ATTR_TYPE);
    for (uint64_t type; qp_repeated_next(&types, &type);)
        length++;
    return length;
}

static bool is_first_output(const qp_node *node, qp_str argument)
{
    for (qp_str names = qp_str_of(first_outputs), name; qp_str_split(&names, ' ', &name);)
        if (qp_str_equal(name, argument))
            return true;
    qp_str shapes = qp_wire_bytes(qp_attr_find(node, "_output_shapes"), QP_ATTR_LIST);
    qp_field only;
    return qp_wire_next(&shapes, &only) && shapes.size == 0;
}

int64_t qp_op_outputs_port(qp_ctx *ctx, const qp_map *op_outputs, const qp_node *node,
                           qp_str argument)
{
    const output_list *outputs = qp_map_get(op_outputs, node->op_name);
    qp_spend_on(ctx, node);
    if (!outputs)
        return is_first_output(node, argument) ? 0 : -1;
    int64_t port = 0;
    QP_EACH (each, *outputs) {
        qp_spend_on(ctx, node);
        if (qp_str_equal(each->name, argument))
            return port;
        int64_t length = each->length_attr ? length_of(node, each->length_attr) : 1;
        if (length < 0 || length > INT32_MAX)
            break;
        port += length;
    }
    return -1;
}

static void learn_from(qp_ctx *ctx, qp_map *op_outputs, const qp_map *nodes, qp_str tensor)
{
    qp_str name, argument;
    if (!qp_str_split(&tensor, ':', &name) || !qp_str_split(&tensor, ':', &argument))
        return;
    const qp_node_def *def = qp_map_get(nodes, name);
    if (!def || qp_map_get(op_outputs, def->op_name))
        return;
    qp_node node = { .wire = def->wire, .head = def->head };
    qp_spend_on(ctx, &node);
    if (!is_first_output(&node, argument))
        return;
    output_list *outputs = qp_new(ctx, output_list);
    qp_push(ctx, outputs, (output){ .name = argument, .is_only = true });
    *qp_map_slot(ctx, op_outputs, def->op_name) = outputs;
}

qp_map qp_op_outputs_gather(qp_ctx *ctx, const qp_graph *graph)
{
    qp_map op_outputs = qp_op_outputs_read(ctx, graph);
    add_rows(ctx, &op_outputs, added_outputs, QP_LENGTH(added_outputs));
    QP_EACH (function, graph->functions) {
        qp_map nodes = { 0 };
        QP_EACH (node, (*function)->nodes)
            *qp_map_slot(ctx, &nodes, node->name) = node;
        QP_EACH (node, (*function)->nodes)
            QP_EACH (input, node->inputs)
                learn_from(ctx, &op_outputs, &nodes, *input);
        QP_EACH (result, (*function)->results)
            learn_from(ctx, &op_outputs, &nodes, result->source);
    }
    return op_outputs;
}

qp_str qp_op_outputs_name(qp_ctx *ctx, const qp_map *op_outputs, qp_tensor tensor)
{
    const qp_node *node = tensor.node;
    const output_list *outputs = qp_map_get(op_outputs, node->op_name);
    int64_t index = tensor.port;
    for (size_t i = 0; outputs && i < outputs->count; i++) {
        const output *each = &outputs->items[i];
        qp_spend_on(ctx, node);
        int64_t length = each->length_attr ? length_of(node, each->length_attr) : 1;
        if (length < 0)
            break;
        if (index < length || each->is_only)
            return qp_concat(ctx, node->name, QP_STR(":"), each->name,
                             qp_format(ctx, ":%d", (int)index));
        index -= length;
    }
    return (qp_str){ 0 };
}
