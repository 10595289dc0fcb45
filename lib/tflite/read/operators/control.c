/* Operators that call subgraphs, and those on variables. */
#include "lib/tflite/read/operators/families.h"

#include "lib/tflite/read/variables.h"

static bool decide(qp_lite_call *c, qp_ir_values condition)
{
    double truth = 0;
    qp_ir_require(
        c->ir, condition.count == 1 && qp_ir_is_scalar(condition.items[0], &truth),
        "its condition depends on the values of the inputs, and not on their shapes alone");
    return truth != 0;
}

static qp_ir_value *branch(qp_lite_call *c)
{
    bool holds = decide(c, (qp_ir_values){ (qp_ir_value *[]){ qp_lite_in(c, 0) }, 1, 1 });
    qp_lite_option(c, holds ? QP_FIELD_SECOND_GRAPH : QP_FIELD_FIRST_GRAPH);
    c->results = qp_lite_call_graph(c, holds ? QP_FIELD_FIRST_GRAPH : QP_FIELD_SECOND_GRAPH,
                                    qp_lite_operands(c, 1));
    return NULL;
}

static qp_ir_value *loop(qp_lite_call *c)
{
    qp_lite_option(c, QP_FIELD_SECOND_GRAPH); /* which a loop with no steps does not call */
    c->results = qp_lite_operands(c, 0);
    while (decide(c, qp_lite_call_graph(c, QP_FIELD_FIRST_GRAPH, c->results)))
        c->results = qp_lite_call_graph(c, QP_FIELD_SECOND_GRAPH, c->results);
    return NULL;
}

/* Its name and attributes let a delegate replace the subgraph, which defines what it computes. */
static qp_ir_value *composite(qp_lite_call *c)
{
    c->results = qp_lite_call_graph(c, QP_FIELD_FIRST_GRAPH, qp_lite_operands(c, 0));
    return NULL;
}

const qp_lite_row qp_lite_control_rows[] = {
    ROW("IF", branch),
    ROW("WHILE", loop),
    ROW("STABLEHLO_COMPOSITE", composite),

    ROW("CALL_ONCE", qp_lite_call_once),
    ROW("VAR_HANDLE", qp_lite_var_handle),
    ROW("READ_VARIABLE", qp_lite_read_variable),
    ROW("ASSIGN_VARIABLE", qp_lite_assign_variable),
    { 0 },
};
