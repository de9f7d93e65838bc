"""The only code that talks to the API server."""

from schedbus.kube.api import JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, Api, Json
from schedbus.kube.errors import ApiError, UnreachableError

__all__ = [
    "JSON_PATCH",
    "MERGE_PATCH",
    "STRATEGIC_PATCH",
    "Api",
    "ApiError",
    "Json",
    "UnreachableError",
]
