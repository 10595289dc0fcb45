#include "tests/support/c/frozen.h"

qp_options *parse_options(const char *options)
{
    qp_error error;
    qp_options *parsed = qp_options_new();
    for (qp_str rest = qp_str_of(options), value, name;
         qp_str_split(&rest, ' ', &value) && qp_str_split(&value, '=', &name);)
        assert_int_equal(
            qp_options_set(parsed, qp_concat(ctx, name).data, qp_concat(ctx, value).data, &error),
            QP_OK);
    return parsed;
}

qp_str result_of(const qp_job *job)
{
    size_t count;
    qp_buffer bytes = { 0 };
    const qp_bytes *pieces = qp_job_model(job, &count);
    for (size_t i = 0; i < count; i++)
        qp_buffer_add(ctx, &bytes, (qp_str){ (const char *)pieces[i].data, pieces[i].size });
    return qp_buffer_str(&bytes);
}

outcome try_job(qp_str model, const char *options, qp_str ranges)
{
    outcome result = { 0 };
    qp_options *parsed = parse_options(options);
    qp_job *job = qp_job_new();
    qp_job_set_model(job, model.data, model.size);
    if (ranges.data)
        qp_job_set_ranges(job, ranges.data, ranges.size);
    qp_job_rewrite(job, parsed);
    result.error = *qp_job_error(job);

    if (result.error.code == QP_OK) {
        result.model = result_of(job);
        result.report = qp_concat(ctx, qp_str_of(qp_job_report(job, NULL)));
        result.graph = read_bytes(result.model).graph;
    }
    qp_job_free(job);
    qp_options_free(parsed);
    return result;
}

outcome run_job(qp_str model, const char *options)
{
    outcome result = try_job(model, options, (qp_str){ 0 });
    assert_string_equal(result.error.message, "");
    return result;
}

qp_node *node_named(const qp_graph *graph, const char *name)
{
    qp_node *node = qp_graph_find(graph, qp_str_of(name));
    if (!node)
        fail_msg("there is no node %s", name);
    return node;
}

qp_value value_named(const qp_graph *graph, const char *name)
{
    qp_value value;
    assert_true(qp_constant_value(ctx, node_named(graph, name), &value));
    return value;
}

void assert_node(const qp_graph *graph, const char *name, const char *op, const char *inputs)
{
    const qp_node *node = node_named(graph, name);
    qp_str list = QP_STR("");
    for (uint32_t slot = 0; slot < node->input_count; slot++)
        list = qp_concat(ctx, list, qp_str_of(slot ? " " : ""),
                         qp_tensor_name(ctx, node->inputs[slot]));
    assert_string_equal(qp_concat(ctx, node->op_name).data, op);
    assert_string_equal(list.data, inputs);
}

void assert_reported(outcome result, const char *words)
{
    if (!qp_str_contains(result.report, qp_str_of(words)))
        fail_msg("the report lacks %s: %s", words, result.report.data);
}
