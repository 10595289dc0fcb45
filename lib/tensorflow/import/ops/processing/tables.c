/* Lookup tables with integer keys. Freezing makes each lookup wait for the op that fills its table,
 * so that op is translated first. */
#include "lib/ir/compose/indexing/tables.h"
#include "lib/tensorflow/import/ops/families.h"

typedef struct qp_lookup_table {
    qp_ir_value *keys, *values; /* NULL until it is filled */
} qp_lookup_table;

static qp_ir_value *new_table(qp_translator *t)
{
    qp_push(t->ir->ctx, &t->results, (qp_operand){ .table = qp_new(t->ir->ctx, qp_lookup_table) });
    return NULL;
}

static qp_lookup_table *table_of(qp_translator *t)
{
    qp_ir_require(t->ir, t->operands.count && t->operands.items[0].table,
                  "its operand is not a table");
    return t->operands.items[0].table;
}

static qp_ir_value *fill(qp_translator *t)
{
    *table_of(t) = (qp_lookup_table){ qp_in(t, 1), qp_in(t, 2) };
    return NULL;
}

static qp_ir_value *find(qp_translator *t)
{
    const qp_lookup_table *table = table_of(t);
    qp_ir_require(t->ir, table->keys, "its table is not filled from constants");
    return qp_ir_look_up_keys(t->ir, qp_in(t, 1), table->keys, table->values, qp_in(t, 2));
}

const qp_translation qp_table_translations[] = {
    { "HashTableV2", new_table, 0, 0 },  { "MutableHashTableV2", new_table, 0, 0 },
    { "InitializeTableV2", fill, 0, 0 }, { "LookupTableImportV2", fill, 0, 0 },
    { "LookupTableFindV2", find, 0, 0 }, { 0 },
};
