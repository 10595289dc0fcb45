/* A job's insides, for tests that inject failures. Everyone else uses qp.h. */
#ifndef QP_RUN_JOB_H
#define QP_RUN_JOB_H

#include "lib/base/context.h"

qp_ctx *qp_job_context(qp_job *job);

#endif
