/* The option `states`, which pairs inputs with the outputs that are fed back to them. */
#ifndef QP_SOURCE_STATES_H
#define QP_SOURCE_STATES_H

#include "lib/source/source.h"

/* Before the samples are bound: marks the inputs that need none. Fails with invalid_option or
 * unknown_tensor. */
void qp_mark_state_inputs(qp_source *source);

/* Whether the option feeds back the output that has this key and this tensor. */
bool qp_is_fed_back(const qp_source *source, qp_str key, qp_str tensor);

/* Lists the pairs in an IR that the front end has imported, and fails for one whose ends differ. */
void qp_pair_states(const qp_source *source, qp_ir *ir);

/* For an IR that was imported as if the inputs with no samples were states: if an output could feed
 * each of them, fails with invalid_samples and a remedy that says so. */
void qp_offer_states(const qp_source *source, const qp_ir *ir);

#endif
