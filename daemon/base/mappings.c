#include "daemon/base/mappings.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LARGE = 4 << 20 };

typedef struct mapping {
    void *data;
    size_t size;
    struct mapping *next;
} mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mapping *large;

const void *qd_mapping_new(int descriptor, size_t size)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return NULL;
    mapping *entry = size >= LARGE ? malloc(sizeof *entry) : NULL;
    if (entry) {
        pthread_mutex_lock(&lock);
        *entry = (mapping){ data, size, large };
        large = entry;
        pthread_mutex_unlock(&lock);
    }
    return data;
}

void qd_mapping_free(const void *data, size_t size)
{
    if (size >= LARGE) {
        pthread_mutex_lock(&lock);
        mapping **link = &large;
        while (*link && (*link)->data != data)
            link = &(*link)->next;
        mapping *entry = *link;
        if (entry)
            *link = entry->next;
        pthread_mutex_unlock(&lock);
        free(entry);
    }
    munmap((void *)data, size);
}

void qd_mappings_unload(void)
{
    pthread_mutex_lock(&lock);
    for (const mapping *entry = large; entry; entry = entry->next)
        madvise(entry->data, entry->size, MADV_DONTNEED);
    pthread_mutex_unlock(&lock);
}
