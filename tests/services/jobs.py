"""Small jobs, each with a model of its own."""

from tests.support.daemon import wait_until


def graph(number):
    float_type = "value { type: DT_FLOAT }"
    tensor = f"dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} dim {{ size: 2 }} }} float_val: {number}.5"
    return f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" {float_type} }} }}
        node {{ name: "w" op: "Const" attr {{ key: "dtype" {float_type} }}
                attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}
        node {{ name: "layer_{number}" op: "MatMul" input: "x" input: "w" attr {{ key: "T" {float_type} }} }}
    """.encode()


def submit(daemon, model, key=None):
    return daemon.request("POST", "/v1/jobs", model, {"Idempotency-Key": key} if key else {})


def finished(daemon, job_id):
    def ask():
        job = daemon.request("GET", f"/v1/jobs/{job_id}?wait=10").json()
        return job.get("finished_at") and job

    return wait_until(ask, f"job {job_id}")
