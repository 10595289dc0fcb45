/* Linear probing. A probe reads only hashes until one is equal. A renamed node's old place needs no
 * clearing, since its name no longer matches. */
#include "lib/tensorflow/graph/name_table.h"

#include "lib/base/map.h"

static uint32_t hash_of(const qp_name_table *table, qp_str name)
{
    return qp_hash(table->seed, name) | 1;
}

static size_t first_place(const qp_name_table *table, uint32_t hash)
{
    return (size_t)((uint64_t)hash * table->size >> 32);
}

static size_t next_place(const qp_name_table *table, size_t place)
{
    return place + 1 == table->size ? 0 : place + 1;
}

/* The name's place, or the free one that it would take. */
static size_t find_place(const qp_name_table *table, qp_str name, uint32_t hash)
{
    size_t place = first_place(table, hash);
    while (table->hashes[place] &&
           !(table->hashes[place] == hash && qp_str_equal(table->nodes[place]->name, name)))
        place = next_place(table, place);
    return place;
}

void qp_name_table_reserve(qp_ctx *ctx, qp_name_table *table, size_t more)
{
    /* At most three quarters of the places are taken. */
    size_t needed = (table->count + more) / 3 * 4 + 4;
    if (needed <= table->size)
        return;
    qp_name_table grown = { .count = table->count,
                            .size = needed > 2 * table->size ? needed : 2 * table->size };
    grown.hashes = qp_new_array(ctx, uint32_t, grown.size);
    grown.nodes = qp_alloc_raw(ctx, grown.size * sizeof(qp_node *));
    grown.seed = table->size ? table->seed : qp_hash_seed(grown.hashes);
    for (size_t old = 0; old < table->size; old++) {
        if (!table->hashes[old])
            continue;
        size_t place = first_place(&grown, table->hashes[old]);
        while (grown.hashes[place])
            place = next_place(&grown, place);
        grown.hashes[place] = table->hashes[old];
        grown.nodes[place] = table->nodes[old];
    }
    qp_release(ctx, table->hashes, table->size * sizeof(uint32_t));
    qp_release(ctx, table->nodes, table->size * sizeof(qp_node *));
    *table = grown;
}

qp_node *qp_name_table_get(const qp_name_table *table, qp_str name)
{
    if (table->count == 0)
        return NULL;
    size_t place = find_place(table, name, hash_of(table, name));
    return table->hashes[place] ? table->nodes[place] : NULL;
}

bool qp_name_table_add(qp_ctx *ctx, qp_name_table *table, qp_node *node, qp_str name)
{
    qp_name_table_reserve(ctx, table, 1);
    uint32_t hash = hash_of(table, name);
    size_t place = find_place(table, name, hash);
    if (table->hashes[place] && !table->nodes[place]->removed)
        return false;
    table->count += !table->hashes[place];
    table->hashes[place] = hash;
    table->nodes[place] = node;
    node->name = name;
    return true;
}
