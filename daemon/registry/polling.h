/* The periodic search for versions whose event was lost, or that came with no webhook. */
#ifndef QD_REGISTRY_POLLING_H
#define QD_REGISTRY_POLLING_H

/* Searches once, and queues a job for each version that needs one. `user` is the registry. */
void qd_run_search(void *user);

#endif
