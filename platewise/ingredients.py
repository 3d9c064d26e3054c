"""An ingredient list in ordinary words, matched to the rows of a table of foods."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from platewise.contract import MAX_INGREDIENTS, MAX_WEIGHT_G
from platewise.errors import InputError

GRAMS_PER_UNIT = {"g": 1.0, "gr": 1.0, "gram": 1.0, "kg": 1000.0, "oz": 28.3495, "lb": 453.592}
# A comma between digits is a decimal mark, unless the digits before it end an id.
SEPARATOR = re.compile(r"(:\d+),|[;\n\r]|(?<!\d),|,(?!\d)")
AMOUNT = re.compile(
    rf"(?<![\d./,:])(?<!\d )(?P<number>-?\d*[.,]?\d+) ?(?P<unit>{'|'.join(GRAMS_PER_UNIT)})s?\b"
)
COUNT = re.compile(r"^\d{1,2} (?=[a-z])")
JOINER = re.compile(r" (?:and|with|on|&|\+) ")
GRAMMAR = frozenset({"a", "an", "and", "in", "of", "on", "or", "some", "the", "with"})
# Dropped only when no food has them in its name. None changes what a gram holds by much.
DESCRIPTIVE = (
    "baby big boiled chopped cold cooked diced fresh grated grilled homemade hot large leave "
    "medium minced organic piece plain raw ripe shredded slice sliced small steamed"
)


@dataclass(frozen=True)
class Listed:
    row: int
    mass_g: float | None


def stem(word: str) -> str:
    """What a word shares with its plural, and with its spellings that double other consonants."""
    word = re.sub(r"ies?$", "y", re.sub(r"(?<=o)es$|(?<=[cs]h)es$|(?<=..[^su])s$", "", word))
    return re.sub(r"([b-df-hj-np-tv-z])\1", r"\1", word)


def words_of(name: str) -> frozenset[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return frozenset(
        stem(word) for word in re.findall(r"[^\W_]+", plain.casefold()) if word not in GRAMMAR
    )


DESCRIPTIONS = words_of(DESCRIPTIVE)


class Matcher:
    """Finds the food that has all of a name's words and the fewest others. Ties go to the first."""

    def __init__(self, ids: Sequence[str], names: Sequence[str]) -> None:
        self.names = names
        self.row_of_id = {food_id.casefold(): row for row, food_id in enumerate(ids)}
        self.row_of_name = {name.casefold(): row for row, name in reversed(list(enumerate(names)))}
        words = [words_of(name) for name in names]
        self.lengths = [len(found - DESCRIPTIONS) + len(found) / 100 for found in words]
        self.rows_with: dict[str, set[int]] = defaultdict(set)
        for row, found in enumerate(words):
            for word in found:
                self.rows_with[word].add(row)
        self.words = sorted(self.rows_with, key=lambda word: (-len(self.rows_with[word]), word))

    def parse(self, text: str) -> list[Listed]:
        """Read "rice 150 g, eggs". A food that is named twice is listed once."""
        text = SEPARATOR.sub(r"\1;", unicodedata.normalize("NFKC", text).casefold())
        entries = [" ".join(entry.split()) for entry in text.split(";") if entry.strip(" \t.")]
        if len(entries) > MAX_INGREDIENTS:
            raise InputError(f"List at most {MAX_INGREDIENTS} ingredients, not {len(entries)}.")
        grams: dict[int, float | None] = {}
        for item in (item for entry in entries for item in self._read(entry)):
            before = grams.get(item.row, 0.0)
            if item.row in grams and (before is None) != (item.mass_g is None):
                raise InputError(
                    f"{self.names[item.row]!r} is listed both with grams and without. List it once."
                )
            grams[item.row] = None if item.mass_g is None else (before or 0.0) + item.mass_g
        if len(grams) > MAX_INGREDIENTS:
            raise InputError(f"List at most {MAX_INGREDIENTS} ingredients, not {len(grams)}.")
        return [Listed(row, mass_g) for row, mass_g in grams.items()]

    def find(self, name: str) -> int | None:
        if (row := self.row_of_id.get(name.casefold())) is not None:
            return row
        words = {self._respelled(word) for word in words_of(name)}
        for wanted in (words, words - DESCRIPTIONS):
            if wanted and (rows := set.intersection(*map(self._rows, wanted))):
                return min(rows, key=lambda row: (self.lengths[row], row))
        return None

    def _rows(self, word: str) -> set[int]:
        return self.rows_with.get(word, set())

    def _respelled(self, word: str) -> str:
        """The commonest word within a slip, or two if it is long. Short words are left alone."""
        if word in self.rows_with or word in DESCRIPTIONS or len(word) < 5:
            return word
        nearest = process.extractOne(
            word, self.words, scorer=OSA.distance, score_cutoff=1 if len(word) < 9 else 2
        )
        return nearest[0] if nearest and nearest[0][0] == word[0] else word

    def _read(self, entry: str) -> list[Listed]:
        food_id, _, rest = entry.partition(" ")
        if food_id in self.row_of_id and (amount := AMOUNT.fullmatch(rest)):
            return [Listed(self.row_of_id[food_id], grams_of(amount, entry))]
        if (named := self.row_of_name.get(entry)) is not None:
            return [Listed(named, None)]
        amounts = list(AMOUNT.finditer(entry))
        name = COUNT.sub("", AMOUNT.sub(" ", entry).strip(" ()[]:=-*•."))
        row = self.find(name) if len(amounts) < 2 else None
        parts = JOINER.split(entry)
        # "Macaroni and cheese" is one food. "Eggs and rice" is two, whatever dish has both.
        if row is not None and (len(parts) == 1 or self.lengths[row] < len(words_of(name)) + 1):
            return [Listed(row, grams_of(amounts[0], entry) if amounts else None)]
        if len(parts) > 1:
            return [item for part in parts for item in self._read(part)]
        if not name or len(amounts) > 1 or re.search(r"(?<![:\d])\d", name):
            raise InputError(
                f"Cannot read the ingredient {entry!r}. Write a name and, if you know it, "
                "one weight in g, kg, oz or lb, such as 'rice 150 g'."
            )
        nearest = process.extract(
            name[:80], list(self.row_of_name), scorer=fuzz.token_sort_ratio, limit=3
        )
        raise InputError(
            f"No food is called {name!r}. The nearest names are: "
            f"{'; '.join(found for found, _, _ in nearest)}."
        )


def grams_of(amount: re.Match[str], entry: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", amount["number"]) or (
        amount["unit"].startswith("g") and re.fullmatch(r"[1-9]\.\d00", amount["number"])
    ):
        raise InputError(
            f"In {entry!r}, {amount['number']} may be thousands or a decimal. "
            "Write it as 1500 or as 1.5."
        )
    grams = float(amount["number"].replace(",", ".")) * GRAMS_PER_UNIT[amount["unit"]]
    if not 0 < grams <= MAX_WEIGHT_G:
        raise InputError(f"The weight in {entry!r} must be above 0 and at most {MAX_WEIGHT_G} g.")
    return grams
