"""Which Kubernetes the rules know."""

import re

NEWEST_KNOWN = (1, 37)


def is_newer_than_the_rules(git_version: str) -> bool:
    """For a version as the API server gives it, such as `v1.38.2-eks-4f2a`."""
    match = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", git_version)
    return match is not None and (int(match[1]), int(match[2])) > NEWEST_KNOWN
