"""NeuraLCB: decisions from a log of past ones, in this process with `fit`, or from a service with `Client`.

Public are the names in `__all__` and the types in `neuralcb.answers`.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = [
    "AsyncClient",
    "Client",
    "Model",
    "NeuraLCBError",
    "ServiceError",
    "TrainingError",
    "UnreachableError",
    "fit",
]

# Loaded when first used: fitting needs torch, a model numpy and the client httpx, and the service's children none.
_ON_DEMAND = {
    **dict.fromkeys(["AsyncClient", "Client"], "neuralcb.client.clients"),
    **dict.fromkeys(["NeuraLCBError", "ServiceError", "TrainingError", "UnreachableError"], "neuralcb.client.errors"),
    "Model": "neuralcb.library.model",
    "fit": "neuralcb.library.fitting",
}

if TYPE_CHECKING:
    from neuralcb.client.clients import AsyncClient, Client
    from neuralcb.client.errors import NeuraLCBError, ServiceError, TrainingError, UnreachableError
    from neuralcb.library.fitting import fit
    from neuralcb.library.model import Model
else:

    def __getattr__(name: str) -> Any:
        if name == "answers":
            return importlib.import_module("neuralcb.answers")
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'neuralcb' has no attribute {name!r}")
        return getattr(importlib.import_module(_ON_DEMAND[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_ON_DEMAND]
