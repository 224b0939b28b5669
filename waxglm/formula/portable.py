"""Passing what patsy has learned to another process.

Patsy's objects refuse to be pickled, because a pickle might outlive its version of patsy. Ours
only travel between the processes of one program.
"""

import io
import pickle

import patsy
from patsy.util import no_pickling

from waxglm.formula.terms import NAMESPACE

_NAMES = {id(value): name for name, value in NAMESPACE.items()}


class Portable:
    """A `value` that may hold patsy's objects and anything in a formula's namespace."""

    def __init__(self, value: patsy.DesignInfo) -> None:
        self.value = value

    def __getstate__(self) -> bytes:
        stream = io.BytesIO()
        _Packer(stream).dump(self.value)
        return stream.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)


class _Packer(pickle.Pickler):
    def reducer_override(self, value: object) -> tuple:
        if id(value) in _NAMES:
            return _look_up, (_NAMES[id(value)],)
        if getattr(type(value), "__getstate__", None) is no_pickling:
            return object.__new__, (type(value),), vars(value)
        return NotImplemented


def _look_up(name: str) -> object:
    return NAMESPACE[name]
