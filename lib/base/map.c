/* Open addressing over small buckets that hold a hash and the number of an entry. The seed is an
 * address, so an uploaded graph cannot choose names that collide. */
#include "lib/base/map.h"

struct qp_map_bucket {
    uint32_t hash;
    uint32_t entry; /* counted from 1; 0 is a free bucket */
};

static uint64_t mix(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    uint64_t product = (a ^ a >> 32) * (b | 1) + b;
    return product ^ product >> 29;
#endif
}

uint32_t qp_hash(uint64_t seed, qp_str key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = seed + key.size, words[2] = { 0, 0 };
    if (key.size >= sizeof words) {
        for (size_t at = 0; at + sizeof words < key.size; at += sizeof words) {
            memcpy(words, key.data + at, sizeof words);
            hash = mix(words[0] ^ hash, words[1] ^ seed);
        }
        memcpy(words, key.data + key.size - sizeof words, sizeof words);
    } else if (key.size) {
        memcpy(words, key.data, key.size);
    }
    return (uint32_t)mix(mix(words[0] ^ hash, words[1] ^ seed), odd);
}

uint64_t qp_hash_seed(const void *address)
{
    return mix((uintptr_t)address, 0xd6e8feb86659fd93);
}

/* The key's bucket, or the free one that it would take. */
static struct qp_map_bucket *find_bucket(const qp_map *map, qp_str key, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct qp_map_bucket *bucket = &map->buckets[i & (map->bucket_count - 1)];
        if (!bucket->entry ||
            (bucket->hash == hash && qp_str_equal(map->entries.items[bucket->entry - 1].key, key)))
            return bucket;
    }
}

static void grow_buckets(qp_ctx *ctx, qp_map *map, size_t keys)
{
    size_t count = 16;
    while (count < keys * 2)
        count *= 2;
    struct qp_map_bucket *buckets = qp_new_array(ctx, struct qp_map_bucket, count);
    for (size_t old = 0; old < map->bucket_count; old++) {
        if (!map->buckets[old].entry)
            continue;
        size_t i = map->buckets[old].hash;
        while (buckets[i & (count - 1)].entry)
            i++;
        buckets[i & (count - 1)] = map->buckets[old];
    }
    if (!map->buckets)
        map->seed = qp_hash_seed(buckets);
    qp_release(ctx, map->buckets, map->bucket_count * sizeof *buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

void qp_map_reserve(qp_ctx *ctx, qp_map *map, size_t count)
{
    if (count * 2 > map->bucket_count)
        grow_buckets(ctx, map, count);
    if (count > map->entries.count)
        qp_reserve(ctx, &map->entries, count - map->entries.count);
}

void *qp_map_get(const qp_map *map, qp_str key)
{
    if (map->entries.count == 0)
        return NULL;
    uint32_t entry = find_bucket(map, key, qp_hash(map->seed, key))->entry;
    return entry ? map->entries.items[entry - 1].value : NULL;
}

void **qp_map_slot(qp_ctx *ctx, qp_map *map, qp_str key)
{
    qp_map_reserve(ctx, map, map->entries.count + 1);
    uint32_t hash = qp_hash(map->seed, key);
    struct qp_map_bucket *bucket = find_bucket(map, key, hash);
    if (!bucket->entry) {
        qp_push(ctx, &map->entries, (qp_map_entry){ .key = key });
        *bucket = (struct qp_map_bucket){ hash, (uint32_t)map->entries.count };
    }
    return &map->entries.items[bucket->entry - 1].value;
}

bool qp_map_add(qp_ctx *ctx, qp_map *map, qp_str key)
{
    size_t count = map->entries.count;
    *qp_map_slot(ctx, map, key) = map;
    return map->entries.count > count;
}

void qp_add_once(qp_ctx *ctx, qp_strs *names, qp_map *listed, qp_str name)
{
    if (qp_map_add(ctx, listed, name))
        qp_push(ctx, names, name);
}
