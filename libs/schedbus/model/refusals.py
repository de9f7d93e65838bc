"""What may be repeated of a refusal.

A Status can quote the object, env and all, and a webhook writes every part of its own. So nothing
is passed on but words that we know: a reason of Kubernetes', field paths, and an opening that the
API server itself puts before anyone else's text. Only that opening says which webhook, policy or
quota refused, as no field of a Status does. A wording that we do not know is left out.
"""

import re
from collections.abc import Iterable
from http import HTTPStatus

_REASONS = frozenset(
    {
        "AlreadyExists",
        "BadRequest",
        "Conflict",
        "Expired",
        "Forbidden",
        "Gone",
        "InternalError",
        "Invalid",
        "MethodNotAllowed",
        "NotAcceptable",
        "NotFound",
        "RequestEntityTooLarge",
        "ServerTimeout",
        "ServiceUnavailable",
        "StorageReadError",
        "Timeout",
        "TooManyRequests",
        "Unauthorized",
        "UnsupportedMediaType",
    }
)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}

_NAME = r"[\w.:/-]{1,253}"
_AMOUNTS = rf"{_NAME}=[\w.]+(?:,{_NAME}=[\w.]+){{0,9}}"
_OPENINGS = (
    rf'admission webhook "{_NAME}" (?:denied the request|does not support dry run)',
    rf'failed calling webhook "{_NAME}"',
    rf"(?:ValidatingAdmissionPolicy|policy) '{_NAME}'(?: with binding '{_NAME}')? denied request",
    rf'violates PodSecurity "{_NAME}"',
    rf"exceeded quota: {_NAME}(?:, requested: {_AMOUNTS}, used: {_AMOUNTS}, limited: {_AMOUNTS})?",
    rf"(?:failed|status unknown for) quota: [\w.-]{{1,253}}(?:: must specify {_NAME})?",
    rf"\[?(?:maximum|minimum) {_NAME} usage per (?:Container|Pod) is \w+",
    rf"no PriorityClass with name {_NAME} was found",
    rf'pod rejected: RuntimeClass "{_NAME}" not found',
    r"error looking up service account",
    r"unable to validate against any security context constraint",
    rf'namespaces "{_NAME}" not found',
    rf"unable to create new content in namespace {_NAME} because it is being terminated",
    rf'User "[^"]{{1,253}}" cannot \w+ resource "{_NAME}" in API group "[\w.-]*"'
    rf'(?: in the namespace "{_NAME}"| at the cluster scope)?',
    r"cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set "
    r"finalizers on",
    r"the server could not find the requested resource",
    r"storage is \(re\)initializing",
    r"Too large resource version",
    r"too old resource version",
    r"etcdserver: [a-z: ]{1,80}$",
)
_OPENING = re.compile(
    rf'(?:{_NAME}(?: "[^"]*")? is forbidden: |Internal error occurred: |Timeout: )?'
    rf"({'|'.join(_OPENINGS)})",
    re.ASCII,
)

# A value of the wrong JSON type is refused with no list of causes.
_MISTYPED = re.compile(
    r'\w+ in version "\w+" cannot be handled as a .* Go struct field \w*\.([\w.]+) of type'
)
_PATH = re.compile(r"[A-Za-z][\w./-]*(?:\[[^\]]*\][\w./-]*)*", re.ASCII)
_OBJECT_PATH = re.compile(r"(?:metadata|spec|status)(?:\.|$)")
_MAP_KEY = re.compile(r"(?<!\.limits)(?<!\.requests)\[(?!\d{1,4}\])[^\]]*\]")
_MOST_FIELDS = 20
_LONGEST_FIELD = 200


def known_reason(status: int, reason: str) -> str:
    return reason if reason in _REASONS else _PHRASES.get(status, "")


def split_message(message: str) -> tuple[str, str]:
    """The opening that holds no values, if there is one, and the rest, which may."""
    found = _OPENING.match(message)
    return (found[1].removeprefix("["), message[found.end() :]) if found else ("", message)


def field_paths(fields: Iterable[str], message: str) -> tuple[str, ...]:
    """The fields at fault. A map's key is the user's text, so it is hidden unless a resource's."""
    paths = [each for each in fields if len(each) <= _LONGEST_FIELD and _PATH.fullmatch(each)]
    if message.startswith("admission webhook"):
        paths = [each for each in paths if _OBJECT_PATH.match(each)]
    elif not paths and (mistyped := _MISTYPED.match(message)):
        paths = [mistyped[1]]
    return tuple(dict.fromkeys(_MAP_KEY.sub("[*]", each) for each in paths))[:_MOST_FIELDS]
