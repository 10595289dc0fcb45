/* A user of the installed library: rewrites standard input to standard output. */
#include <qp.h>

#include <stdio.h>

int main(void)
{
    static char model[1 << 20];
    size_t size = fread(model, 1, sizeof model, stdin);
    qp_options *options = qp_options_new();
    qp_job *job = qp_job_new();
    if (!options || !job)
        return 1;

    qp_job_set_model(job, model, size);
    qp_code code = qp_job_rewrite(job, options);
    if (code == QP_OK) {
        size_t count;
        const qp_bytes *pieces = qp_job_model(job, &count);
        for (size_t i = 0; i < count; i++)
            fwrite(pieces[i].data, 1, pieces[i].size, stdout);
    } else {
        fprintf(stderr, "%s: %s\n", qp_code_name(code), qp_job_error(job)->message);
    }
    qp_job_free(job);
    qp_options_free(options);
    return code != QP_OK;
}
