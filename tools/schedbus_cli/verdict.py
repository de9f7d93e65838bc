"""The first line of an estimate, and whether it passes `--check`. No I/O."""

from collections.abc import Sequence

from schedbus.model.estimates import Estimate
from schedbus.workloads import Workload

MAX_NAMED = 3
"""How many of the things that are not modelled the first line has room for."""


def headline(workload: Workload, answers: Sequence[Estimate]) -> str:
    """For one cluster's answer, or for those of several added up."""
    count, ignored = sum(each.replicas for each in answers), all_ignored(answers)
    text = _count(count, _wanted(workload, answers[0]), together=workload.together)
    text = f"At most {text}" if ignored and count else text
    if len(answers) == 1:
        text += _start(workload, answers[0])
    caveats = [] if all(each.exact for each in answers) else ["not exact"]
    if ignored:
        more = f", and {len(ignored) - MAX_NAMED} more" if len(ignored) > MAX_NAMED else ""
        caveats.append(f"not modelled: {'; '.join(ignored[:MAX_NAMED])}{more}")
    return f"{text} ({'; '.join(caveats)})." if caveats else f"{text}."


def all_ignored(answers: Sequence[Estimate]) -> list[str]:
    return sorted({text for each in answers for text in each.ignored})


def objection(answer: Estimate, *, allow_inexact: bool, allow_unmodelled: bool) -> str | None:
    """Why the answer does not pass a check, if it does not."""
    if answer.fits is None:
        return "the cache that answered is of an older release, which gives no verdict"
    if not answer.fits:
        short = answer.shortfall
        return f"it is {some(short.pods, 'pod')} short" if short else "it does not fit"
    if answer.ignored and not allow_unmodelled:
        return f"not modelled: {'; '.join(answer.ignored)}. To pass anyway, add --allow-unmodelled"
    if not answer.sure and not allow_inexact:
        return (
            "it fits in one placement, and may not in another. To pass anyway, add --allow-inexact"
        )
    return None


def some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _wanted(workload: Workload, answer: Estimate) -> int | None:
    """None for a workload that has pods: the new ones need not make up its whole number."""
    is_implied = workload.together and answer.wanted == 1
    return None if is_implied or workload.ready is not None else answer.wanted


def _count(count: int, wanted: int | None, *, together: bool) -> str:
    fit = "fits" if count == 1 else "fit"
    if wanted and count < wanted:
        return f"{count} of the {wanted} wanted {'sets ' if together else ''}{fit}"
    text = f"{some(count, 'whole set' if together else 'more pod')} {fit}"
    return f"{text}: enough for the {wanted} wanted" if wanted else text


def _start(workload: Workload, answer: Estimate) -> str:
    """What the count leaves unsaid about whether the workload can start."""
    short = answer.shortfall
    if answer.fits and answer.minimum is not None and answer.replicas < (answer.wanted or 1):
        return f", but it can start with its minimum of {some(answer.minimum, 'pod')}"
    if short and workload.ready is None and (workload.together or answer.minimum is not None):
        return f": {some(short.pods, 'pod')} short of the {short.needed} needed"
    return ""
