"""The web page, and the plain upload endpoint behind it."""

from platewise.web.app import create_app
from platewise.web.host import running

__all__ = ["create_app", "running"]
