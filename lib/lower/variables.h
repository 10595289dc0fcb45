/* Keeps a quantized model's own states in the runtime's variables.
 *
 *     CALL_ONCE(a subgraph that assigns each variable its first value)
 *     handle = VAR_HANDLE; old = READ_VARIABLE(handle); ...; ASSIGN_VARIABLE(handle, new)
 *
 * A variable is read just before its value is needed, and assigned as soon as the next one is
 * computed, so that the two copies take the activations' memory for the shortest time.
 *
 * Where CALL_ONCE may come too late, every variable starts at zero, as Micro leaves it, and the
 * first run adds the first value to what it reads. */
#ifndef QP_LOWER_VARIABLES_H
#define QP_LOWER_VARIABLES_H

#include "lib/device/device.h"

/* Returns the model itself if it has no variables. Otherwise it returns a copy, which has no ends
 * for them, and which the executor cannot run. */
const qp_ir *qp_with_variables(const qp_ir *quantized, const qp_device *device);

#endif
