"""What a selector's text shows before it runs: the facts that it reads, and its worst cost.

The engine gives neither its syntax tree nor a cost. Where the text leaves any doubt, the selector
is taken to read everything and to cost the most.
"""

import re
from collections import Counter
from typing import NamedTuple

_QUOTES = ('"""', "'''", '"', "'")
_LITERAL = re.compile(
    "|".join(
        [
            r"//[^\n]*",
            *(rf"\b[bB]?[rR]{quote}.*?{quote}" for quote in _QUOTES),
            *(rf"(?:\b[bB])?{quote}(?:\\.|[^\\])*?{quote}" for quote in _QUOTES),
        ]
    ),
    re.DOTALL,
)
_PLAIN = re.compile(r"""(["'])([\w./-]*)\1""")
_KEY = r'\.\??\w+\b(?!\()|\[\??"\d+"\]'
_USE = re.compile(
    r'(?:(?<![^(&|,?:])(?P<member>"\d+")in )?(?P<has>\bhas\()?(?<![\w.])device\b'
    rf"(?:(?P<simple>\.(?:driver|allowMultipleAllocations)\b)"
    rf"|\.(?P<group>attributes|capacity)(?P<domain>{_KEY})(?P<name>{_KEY})?)?"
)
_BINDER = re.compile(
    r"\.(bind|optMap|optFlatMap|all|exists|exists_one|existsOne|map|filter|sortBy)\((\w+),"
)

_LONGEST_VALUE = 64
_MOST_FACTS = 32
_MOST_ITERATIONS = 10_000
"""The engine's own limit."""
_REGEX_STEPS = 50
_REPEATING_REGEX_STEPS = 20_000


class Fact(NamedTuple):
    group: str
    """`attributes` or `capacity`."""
    domain: str
    name: str


class SelectorText:
    """Takes an expression that is known to parse."""

    def __init__(self, expression: str) -> None:
        self._size = len(expression)
        self._literals: list[str] = []
        spaced = " ".join(_LITERAL.sub(self._set_aside, expression).split())
        self._code = re.sub(r" ?([^\w ]) ?", r"\1", spaced)
        """Without comments or spare spaces, and with each string replaced by its number."""

    def facts(self) -> frozenset[Fact] | None:
        """The attributes and capacities that it reads. None if it may read any."""
        found = set()
        for use in _USE.finditer(self._code):
            if use["simple"]:
                continue
            tested = "" if self._code.startswith((".", "[", "+"), use.end()) else use["member"]
            domain, name = self._constant(use["domain"]), self._constant(use["name"] or tested)
            if not domain or not name:
                return None
            found.add(Fact(use["group"], domain, name))
        # A leading dot names the same variable in a way that the pattern passes over.
        return None if re.search(r"(?<![\w\])])\.device\b", self._code) else frozenset(found)

    def as_kubernetes_reads_it(self) -> str:
        """An unknown domain is an empty map, and a version cannot be compared with a string."""
        code = _USE.sub(self._rewritten, self._code)
        return re.sub(r'"(\d+)"', lambda number: f" {self._literals[int(number[1])]} ", code)

    def steps(self) -> int:
        """At least the microseconds that one evaluation takes."""
        calls, words = (Counter(re.findall(each, self._code)) for each in (r"(\w+)\(", r"\w+"))
        size = self._largest_value(calls, words)
        grows = "+" in self._code or calls["split"] or calls["flatten"]
        elements = size if grows else max(_MOST_FACTS, self._code.count(",") + 1)
        loops = sum(not m.startswith(("bind", "opt")) for m, _ in _BINDER.findall(self._code))
        each_time = len(self._code) // 4 + size * sum(calls.values()) // 200
        if calls["matches"]:
            # A pattern may be compiled anew each time, and `{1000}` makes a long program of it.
            counted = any(re.search(r"[{\\]", each) for each in self._literals)
            each_time += calls["matches"] * (_REPEATING_REGEX_STEPS if counted else _REGEX_STEPS)
        if squares := sum(calls[n] for n in ("distinct", "contains", "equivalent", "intersects")):
            each_time += squares * elements**2 // 20 if "sets" in words or calls["distinct"] else 0
        return 20 + each_time * min(int(elements**loops), _MOST_ITERATIONS)

    def _largest_value(self, calls: Counter[str], words: Counter[str]) -> int:
        """In characters or elements. A variable that is used twice may double it."""
        size = self._size + _LONGEST_VALUE * words["device"]
        for _, variable in _BINDER.findall(self._code):
            size *= max(words[variable] - 1, 1)
        for macro, _ in _BINDER.findall(self._code):
            size *= _MOST_FACTS if macro == "map" else 1
        size *= 2 ** calls["quote"] * 200 ** calls["format"] * (2**63 if calls["range"] else 1)
        known = re.findall(r'\.(?:replace\("\d+",|join\()(?:"(\d+)")?[,)]', self._code)
        for number in known:
            size *= len(self._literals[int(number)]) if number else 1
        return int(size ** (2 ** min(calls["replace"] + calls["join"] - len(known), 3)))

    def _set_aside(self, literal: re.Match[str]) -> str:
        if literal[0].startswith("//"):
            return " "
        self._literals.append(literal[0])
        return f'"{len(self._literals) - 1}"'

    def _constant(self, key: str | None) -> str:
        name = (key or "").strip(".?[]")
        if not name.startswith('"'):
            return name
        plain = _PLAIN.fullmatch(self._literals[int(name.strip('"'))])
        return plain[2] if plain else ""

    def _rewritten(self, use: re.Match[str]) -> str:
        domain, name = use["domain"], use["name"] or ""
        if not domain or "?" in domain or (use["has"] and not name):
            return use[0]
        optional = f"{domain[0]}?{domain[1:]}.orValue({{}})"
        checked = name and "?" not in name and self._code.startswith('=="', use.end())
        before = self._code[use.start() : use.start("domain")]
        return f"{before}{optional}{name}{'._untagged()' if checked else ''}"
