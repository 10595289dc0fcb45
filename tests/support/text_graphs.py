"""Small frozen GraphDefs whose layers have short names, for the tests of the page and the client."""

from tests.http.models import INPUT, node, weights


def dense(name, source, value=1):
    """A 2x2 MatMul called `name`. `value` is its first weight."""
    return weights(f"{name}_weights", value) + node(name, "MatMul", source, f"{name}_weights")


def graph(*nodes):
    """The input `x`, and these nodes."""
    return "".join([INPUT, *nodes]).encode()


ONE_LAYER = graph(dense("layer", "x"))
WITH_FLOAT_OP = graph(dense("layer", "x"), node("curve", "Erf", "layer"), dense("last", "curve"))
ALREADY_TRAINING = graph(dense("layer", "x"), node("descend", "ApplyGradientDescent", "layer_weights", "x", "layer"))
