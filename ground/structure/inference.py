"""The structure that describes a sample of values in the fewest bits.

This is section 3 of Raman and Hellerstein's "Potter's Wheel" (VLDB 2001). A description is the
structure, then each value: as its components if it fits, and character by character if not.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress

from ground.model.shapes import shape_of
from ground.structure.domains import Domain, TokenDomain, basic
from ground.structure.structures import ANY_TEXT, Part, Structure

# A value of more components than this is free text.
MAX_PARTS = 16
MAX_LENGTH = 200
# Candidate structures come from tokenising one value of each of this many shapes.
SHAPES_TRIED = 3
# A constant, a length or a narrower domain must hold for this share of a component's values.
AGREEMENT = 0.85
# A named domain that holds this share of whole values is the structure, with no search.
MAJORITY = 0.6
# A domain that matches none of this many values is not tried on the rest.
PROBES = 5
# Digits this long are a code, whose length is fixed, and not a count that may grow a digit.
CODE_DIGITS = 5
# Letters and digits of one length this short, in this many values, are a code and not a word.
CODE_LENGTH = 4
CODE_VALUES = 4
_BITS_TO_NAME_A_DOMAIN = 5.0
_BITS_FOR_A_LENGTH = 3.0
_BITS_PER_CHARACTER = math.log2(basic.TEXT.alphabet)

# The ways to tokenise a value. Each uses these domains, the named ones and punctuation.
_TOKEN_SETS = (
    (basic.INTEGER, basic.WORD),
    (basic.DECIMAL, basic.WORD),
    (basic.DECIMAL, basic.GROUPED_NUMBER, basic.WORDS),
    (basic.IDENTIFIER,),
)
_FRACTION = re.compile(r"(?<![0-9.])[0-9]+\.[0-9]+(?!\.?[0-9])")

Sample = Counter[str]
"""Distinct values, each with its weight."""


def infer_structure(sample: Sample, domains: Sequence[Domain]) -> Structure:
    """The best structure for `sample`. Some values may not fit it."""
    named = [domain for domain in domains if domain not in basic.BASIC]
    tokens = [domain for domain in named if isinstance(domain, TokenDomain)]
    others = [domain for domain in named if not isinstance(domain, TokenDomain)]
    if whole := _whole_domain(sample, [*others, *tokens]):
        return whole
    size = sample.total()
    raw_bits = _bits(basic.TEXT, _lengths(sample)) + _BITS_FOR_A_LENGTH * size
    best, least = ANY_TEXT, raw_bits
    components: Sequence[Sample] = []
    sequences = (each for one in _examples(sample) for each in _tokenisations(one, tokens))
    for sequence in dict.fromkeys(sequences):
        if found := _components(sequence, sample):
            structure, bits = _describe(sequence, found, size, raw_bits)
            if bits < least:
                best, least, components = structure, bits, found
    if best is ANY_TEXT:
        return best
    pairs = zip(best.parts, components, strict=True)
    return Structure(tuple(_narrow(part, values, others) for part, values in pairs))


def _examples(sample: Sample) -> list[str]:
    """A value of each of the commonest shapes."""
    example_of = {}
    shapes: Counter[str] = Counter()
    for text, weight in sample.items():
        if len(text) <= MAX_LENGTH:
            shape = shape_of(text)
            example_of[shape] = text
            shapes[shape] += weight
    return [example_of[shape] for shape, _ in shapes.most_common(SHAPES_TRIED)]


def _whole_domain(sample: Sample, domains: Sequence[Domain]) -> Structure | None:
    probes = list(sample)[:: len(sample) // PROBES + 1]
    for domain in domains:
        if (
            domain.distinctive
            and any(map(domain.match, probes))
            and _weight_in(domain, sample) >= MAJORITY * sample.total()
        ):
            return Structure(
                (Part(domain if isinstance(domain, TokenDomain) else basic.TEXT, domain),)
            )
    return None


def _tokenisations(text: str, named: Sequence[TokenDomain]) -> Iterator[tuple[TokenDomain, ...]]:
    """The ways to split one value into a sequence of domains, always taking the longest match."""
    present = [token for token in named if token.search(text)]
    token_sets = _TOKEN_SETS[1:] if _FRACTION.search(text) else _TOKEN_SETS
    for known in token_sets:
        if sequence := _tokenise(text, (*present, *known)):
            yield sequence
    if present and (sequence := _tokenise(text, token_sets[0])):
        yield sequence


def _tokenise(text: str, known: Sequence[TokenDomain]) -> tuple[TokenDomain, ...]:
    sequence: list[TokenDomain] = []
    at = 0
    while at < len(text):
        best, end = None, at
        # After a letter or a digit, a dash is a separator and not a sign.
        if text[at].isalnum() or not text[at - 1 : at].isalnum():
            for token in known:
                found = token.find(text, at)
                is_longer = found and found.end() > end
                if found and is_longer and not (sequence and token.redundant_after(sequence[-1])):
                    best, end = token, found.end()
        if best is None and basic.PUNCTUATION.find(text, at):
            best, end = basic.PUNCTUATION, at + 1
        if best is None or len(sequence) == MAX_PARTS:
            return ()
        sequence.append(best)
        at = end
    return tuple(sequence)


def _components(sequence: Sequence[TokenDomain], sample: Sample) -> list[Sample]:
    """For each token, the text that it takes from each value that fits. Empty if none fits."""
    components: list[Sample] = [Counter() for _ in sequence]
    for text, weight in sample.items():
        for component, piece in zip(components, _pieces(text, sequence), strict=False):
            component[piece] = component.get(piece, 0) + weight
    return components if components[0] else []


def _pieces(text: str, sequence: Sequence[TokenDomain]) -> list[str]:
    """The text that each token takes from a value. Empty unless together they take all of it."""
    pieces, at = [], 0
    for token in sequence:
        if not (found := token.find(text, at)):
            return []
        pieces.append(found[0])
        at = found.end()
    return pieces if at == len(text) else []


def _describe(
    sequence: Sequence[TokenDomain], components: Sequence[Sample], size: int, raw_bits: float
) -> tuple[Structure, float]:
    """The structure for these tokens, and the bits that it takes to describe the sample."""
    parts, fitting = [], components[0].total()
    bits_each, unmatched = 0.0, 0
    for token, values in zip(sequence, components, strict=True):
        part, bits, missed = _parameterise(token, values, alone=len(sequence) == 1)
        parts.append(part)
        bits_each += bits / fitting
        unmatched = max(unmatched, missed)
    fitting -= unmatched
    structure_bits = _BITS_TO_NAME_A_DOMAIN * len(sequence)
    escaped = (size - fitting) * (raw_bits / size + math.log2(size / max(1, size - fitting)))
    return Structure(tuple(parts)), structure_bits + fitting * bits_each + escaped


def _parameterise(token: TokenDomain, values: Sample, alone: bool) -> tuple[Part, float, int]:
    """A part for these components, the bits that they take in it, and how many do not fit."""
    size = values.total()
    if _may_be_constant(token, len(values), alone):
        [(commonest, held)] = values.most_common(1)
        if held >= AGREEMENT * size:
            return Part(token, token, commonest), _BITS_PER_CHARACTER * len(commonest), size - held
    lengths = _lengths(values)
    bits = _bits(token, lengths)
    if token not in basic.BASIC:
        return Part(token, token), bits, size - _weight_in(token, values)
    if token.unit:
        length = max(lengths, key=lengths.__getitem__)
        if lengths[length] >= AGREEMENT * size and _is_code(token, length, values):
            return Part(token, token, length=length), bits, size - lengths[length]
    return Part(token, token), bits + _BITS_FOR_A_LENGTH * size, 0


def _may_be_constant(token: TokenDomain, distinct: int, alone: bool) -> bool:
    """Numbers and dates change over time, and the commonest category is not a structure."""
    if alone:
        return distinct == 1 and token in basic.BASIC
    return token is basic.PUNCTUATION or isinstance(token, basic.Letters)


def _is_code(token: TokenDomain, length: int, values: Sample) -> bool:
    if token is basic.INTEGER:
        first = min(text for text in values if len(text) == length)[0]
        return first != "-" and (length >= CODE_DIGITS or (length > 1 and first == "0"))
    if max(values.values()) > values.total() / 2:
        return False
    return len(values) >= CODE_VALUES * (1 if length <= CODE_LENGTH else 3)


def _narrow(part: Part, values: Sample, lists: Sequence[Domain]) -> Part:
    """The part with its letter case fixed, and in the list domain that saves most bits, if any."""
    if part.constant is not None or part.token is basic.PUNCTUATION:
        return part
    if part.token is basic.WORD:
        held = (
            case
            for case in basic.CASED_WORDS
            if _weight_in(case, values) >= AGREEMENT * values.total()
        )
        case = next(held, basic.WORD)
        part = Part(case, case, length=part.length if case.unit else None)
    least = _bits(part.token, Counter(map(len, values))) - _BITS_TO_NAME_A_DOMAIN
    for domain in lists:
        if domain.applies_to(values):
            members = list(filter(domain.match, values))
            if len(members) >= AGREEMENT * len(values):
                bits = _bits(domain, Counter(map(len, members))) * len(values) / len(members)
                bits += (len(values) - len(members)) * _BITS_TO_NAME_A_DOMAIN
                if bits < least:
                    part, least = replace(part, domain=domain), bits
    return part


def _weight_in(domain: Domain, values: Sample) -> int:
    """The total weight of the values that are in `domain`."""
    return sum(compress(values.values(), map(domain.match, values)))


def _lengths(values: Sample) -> dict[int, int]:
    """The weight of the values of each length."""
    lengths: dict[int, int] = {}
    for text, weight in values.items():
        lengths[len(text)] = lengths.get(len(text), 0) + weight
    return lengths


def _bits(domain: Domain, lengths: Mapping[int, int]) -> float:
    return sum(_bits_of_one(domain, length) * weight for length, weight in lengths.items())


@lru_cache(maxsize=4096)
def _bits_of_one(domain: Domain, length: int) -> float:
    return math.log2(max(1.0, domain.cardinality(length)))
