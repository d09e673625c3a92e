"""From a formula's text to its terms, in the notation of Wilkinson and Rogers (1973).

Loosest first: `~`; `+` and `-`; `*`, `/` and `%in%`; `:`; `**` and `^`.

formulaic's own parser cannot serve. It multiplies `(a + b + c)**99` out in full before any limit
could refuse it, and a formula may come from a stranger's model. It also loads pandas, which a live
node does without. The tests hold this parser to formulaic's results.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product

from truefuse.common.errors import TruefuseError
from truefuse.formula.errors import MAX_CHARACTERS, MAX_DEPTH, excerpt, require_few_terms
from truefuse.formula.expressions import STRING, Column, Node, parse_expression

_TOKEN = re.compile(r"\s*(?:`([^`]*)`|([\w.]+)(\()?|(\*\*|%in%|\S))")
_BRACKET = re.compile(rf"{STRING}|`[^`]*`|([(\[{{])|([)\]}}])", re.DOTALL)
_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_MAX_PRODUCTS = 200_000  # of factors, while interactions are multiplied out
_FORM = "it must have the form 'y ~ a + b'"


@dataclass(frozen=True)
class TermFactor:
    """A column, a call, or a number that scales a term."""

    name: str
    kind: str
    tree: Node | None = field(default=None, compare=False)


# The factors of one product. The intercept has none.
Term = tuple[TermFactor, ...]
_Terms = dict[frozenset[TermFactor], Term]
_Token = str | TermFactor


def parse_formula(text: str) -> tuple[Term, list[Term]]:
    """The response, and the terms in order of their number of factors."""
    if len(text) > MAX_CHARACTERS:
        raise TruefuseError(f"it is longer than {MAX_CHARACTERS:,} characters")
    tokens = list(_tokens(text))
    if tokens.count("~") != 1 or tokens[0] == "~":
        raise TruefuseError(_FORM)
    split = tokens.index("~")
    left = _Parser(tokens[:split]).side([])
    right = _Parser(tokens[split + 1 :]).side([()])
    if len(left) != 1 or not left[0] or not right:
        raise TruefuseError("it needs one response and at least one term")
    if any(term and not variables(term) for term in (*left, *right)):
        raise TruefuseError("a number other than 0 or 1 is no term; put arithmetic in I(...)")
    return left[0], sorted(right, key=lambda term: len(variables(term)))


def variables(term: Term) -> Term:
    return tuple(factor for factor in term if factor.tree)


def _tokens(text: str) -> Iterator[_Token]:
    at, text = 0, text.rstrip()
    while match := _TOKEN.match(text, at):
        quoted, word, opening, sign = match.groups()
        at = match.end()
        if opening or sign == "{":
            at = _closing(text, at)
            code = text[match.start(2) : at] if opening else text[match.end() : at - 1]
            name, tree = parse_expression(code)
            yield TermFactor(name, "column" if tree == Column(name) else "call", tree)
        elif sign or word == ".":
            yield sign or word
        elif word and _NUMBER.fullmatch(word):
            yield TermFactor(word, "number")
        else:
            yield TermFactor(word or quoted, "column", Column(word or quoted))


def _closing(text: str, start: int) -> int:
    """The place after the bracket that closes the one before `start`."""
    depth = 1
    for match in _BRACKET.finditer(text, start):
        depth += bool(match[1]) - bool(match[2])
        if not depth:
            return match.end()
    raise TruefuseError("a bracket is not closed")


class _Parser:
    def __init__(self, tokens: list[_Token]) -> None:
        self._pending = tokens[::-1]
        self._depth = self._products = 0

    def side(self, implied: list[Term]) -> list[Term]:
        terms = self._sum(_distinct(implied))
        if self._pending:
            raise self._unexpected()
        return list(terms.values())

    def _take(self, *signs: _Token) -> _Token | None:
        return self._pending.pop() if self._pending and self._pending[-1] in signs else None

    def _sum(self, terms: _Terms) -> _Terms:
        while True:
            adds = True
            while sign := self._take("+", "-"):
                adds ^= sign == "-"
            if self._take(TermFactor("0", "number")):
                adds, others = not adds, _distinct([()])
            else:
                others = self._crossed()
            for key, term in others.items():
                if adds:
                    terms.setdefault(key, term)
                else:
                    terms.pop(key, None)
            require_few_terms(len(terms) - 1)
            if not self._pending or self._pending[-1] not in ("+", "-"):
                return terms

    def _crossed(self) -> _Terms:
        terms = self._interaction()
        while sign := self._take("*", "/", "%in%"):
            others = self._interaction()
            if sign == "*":
                added = [*others.values(), *self._multiply(terms, others).values()]
            else:
                terms, others = (terms, others) if sign == "/" else (others, terms)
                whole = _distinct([tuple(factor for term in terms.values() for factor in term)])
                added = list(self._multiply(whole, others).values())
            terms = _distinct([*terms.values(), *added])
        return terms

    def _interaction(self) -> _Terms:
        terms = self._power()
        while self._take(":"):
            terms = self._multiply(terms, self._power())
        return terms

    def _power(self) -> _Terms:
        terms = base = self._operand()
        if self._take("**", "^"):
            power = self._pending.pop() if self._pending else ""
            if isinstance(power, str) or not re.fullmatch("[1-9][0-9]?", power.name) or power.tree:
                raise TruefuseError("** between terms takes 1 to 99; write a power as I(x**2)")
            for _ in range(int(power.name) - 1):
                terms = self._multiply(terms, base)
        return terms

    def _operand(self) -> _Terms:
        if opening := self._take("(", "["):
            self._depth += 1
            if self._depth > MAX_DEPTH // 2:
                raise TruefuseError(f"it nests more than {MAX_DEPTH // 2} brackets")
            terms = self._sum({})
            self._depth -= 1
            if not self._take(")" if opening == "(" else "]"):
                raise self._unexpected()
            return terms
        if not self._pending or isinstance(factor := self._pending[-1], str):
            raise self._unexpected()
        self._pending.pop()
        return _distinct([() if factor == TermFactor("1", "number") else (factor,)])

    def _multiply(self, left: _Terms, right: _Terms) -> _Terms:
        self._products += len(right) * sum(map(len, left)) + len(left) * sum(map(len, right))
        if self._products > _MAX_PRODUCTS:
            raise TruefuseError("its interactions multiply out to too many terms")
        return _distinct(a + b for a, b in product(left.values(), right.values()))

    def _unexpected(self) -> TruefuseError:
        if not self._pending:
            return TruefuseError(f"it ends too soon; {_FORM}")
        token = self._pending[-1]
        shown = excerpt(token if isinstance(token, str) else token.name, 40)
        return TruefuseError(
            f"'{shown}' is out of place; a name with spaces or signs goes in backticks, "
            "and arithmetic in I(...)"
        )


def _distinct(terms: Iterable[Term]) -> _Terms:
    """`a:b` and `b:a` are one term, spelt as it first was."""
    found: _Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        require_few_terms(len(found) - 1)
    return found
