#include "lib/report/standard_remedies.h"

#define REMEDY(code, words)                                                                        \
    {                                                                                              \
        code,                                                                                      \
        {                                                                                          \
            .text = QP_STR_INIT(words)                                                             \
        }                                                                                          \
    }

static const struct {
    const char *code;
    qp_remedy remedy;
} remedies[] = {
    REMEDY("batch_norm_not_folded",
           "Build the training and the eval graph alike between the layer and its batch norm"),
    REMEDY("computed_weights",
           "Compute the weights in TensorFlow, and store them as a constant or a variable"),
    REMEDY("dead_tensors", "Measure the ranges on more samples, prepared as in training"),
    REMEDY("inputs_guessed", "If the guess is wrong, name the model's inputs in the option inputs"),
    REMEDY("unlisted_inputs", "Feed those placeholders too, or add them to the option inputs"),
    REMEDY("no_layers", "Check the report's inputs and outputs, and name others with the options "
                        "inputs, outputs or signature"),
    REMEDY("option_ignored", "Leave it out of the request"),
    REMEDY("unused_ranges",
           "Measure the ranges with the same options as you convert with, or leave these out"),
    REMEDY("invalid_graph", "Export the graph again from TensorFlow, without editing its nodes"),
    REMEDY("invalid_weights", "Send a checkpoint from before training diverged"),
    REMEDY("missing_variables", "Send the graph together with its checkpoint, or as a SavedModel"),
    REMEDY("no_outputs", "Name the model's ends with the options inputs and outputs"),
    REMEDY("saver_incomplete",
           "Make the Saver after the rewrite, or export the graph with the whole Saver"),
    REMEDY("unknown_tensor",
           "Inspect the model without inputs and outputs, to see the ones that quantd finds"),
};

const qp_remedy *qp_standard_remedy(const char *code)
{
    static const qp_remedy none = { 0 };
    for (size_t i = 0; i < QP_LENGTH(remedies); i++)
        if (strcmp(remedies[i].code, code) == 0)
            return &remedies[i].remedy;
    return &none;
}
