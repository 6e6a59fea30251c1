"""BLAS's threads spin after each product, on cores that the encoder or a browser needs."""

import functools
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit
