"""Newton's method, for the small convex fits that run in numpy."""

from collections.abc import Callable

import numpy as np

from lp_spark.kernels.compiled import Floats


def minimise(
    loss: Callable[[Floats], float],
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    most_steps: int,
    tolerance: float,
) -> Floats:
    """`derivatives` gives the gradient and the Hessian. A step is halved until it does no harm."""
    point, current = start, loss(start)
    for _ in range(most_steps):
        gradient, hessian = derivatives(point)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < tolerance:
            break
        while (reached := loss(point - step)) > current:
            step /= 2
        point, current = point - step, reached
    return point
