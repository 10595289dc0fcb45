/* A hash table from borrowed strings to pointers. All zeroes is an empty one.
 * It cannot be walked, so no result can depend on its order. */
#ifndef QP_BASE_MAP_H
#define QP_BASE_MAP_H

#include "lib/base/vec.h"

typedef struct qp_map_entry {
    qp_str key;
    void *value;
} qp_map_entry;

typedef struct qp_map {
    QP_VEC(qp_map_entry) entries;
    struct qp_map_bucket *buckets;
    size_t bucket_count;
    uint64_t seed;
} qp_map;

/* NULL if the key is absent. */
void *qp_map_get(const qp_map *map, qp_str key);

/* Where the key's value is kept; it holds NULL if the key is new. Valid until the map grows. */
void **qp_map_slot(qp_ctx *ctx, qp_map *map, qp_str key);

/* For a map that serves as a set. Adds the key, and returns whether it is new. */
bool qp_map_add(qp_ctx *ctx, qp_map *map, qp_str key);

/* Makes room for this many keys in all. */
void qp_map_reserve(qp_ctx *ctx, qp_map *map, size_t count);

/* For tables of other kinds. The seed comes from an address, which an upload cannot know. */
uint64_t qp_hash_seed(const void *address);
uint32_t qp_hash(uint64_t seed, qp_str key);

/* Appends a name to a list, unless it is in `listed`, the set of the list's names. */
void qp_add_once(qp_ctx *ctx, qp_strs *names, qp_map *listed, qp_str name);

#endif
