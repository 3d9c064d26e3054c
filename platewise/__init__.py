"""Turn a photo of a meal into its dish, ingredients, calories and macronutrients."""

from importlib import import_module
from typing import TYPE_CHECKING

from platewise.errors import InputError, PlatewiseError

if TYPE_CHECKING:
    from platewise.client import AsyncClient, Client, ServerError, UnavailableError

__all__ = [
    "AsyncClient",
    "Client",
    "InputError",
    "PlatewiseError",
    "ServerError",
    "UnavailableError",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Import the clients on first use, so that `platewise --help` does not wait for NumPy."""
        if name in __all__:
            return getattr(import_module("platewise.client"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
