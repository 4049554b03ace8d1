"""Rebuilds the weights from sentences.toml and Faker: `python -m constal.language.recogniser.train`."""

import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from faker import Faker

from constal.language.embeddings import Vectors
from constal.language.recogniser import KINDS, WEIGHTS, network, words

SEED = 1
SENTENCES = 11_000
EPOCHS = 8

_ENGLISH = ["en_US", "en_US", "en_US", "en_GB", "en_IE", "en_NZ", "en_CA", "en_AU"]
_OTHERS = re.findall(
    r"\w+",
    "en_IN en_NG en_KE en_PK de_DE de_AT nl_NL fr_FR it_IT es_ES es_MX pt_BR pt_PT pl_PL cs_CZ hu_HU fi_FI sv_SE "
    "no_NO da_DK hr_HR sl_SI et_EE ro_RO tr_TR id_ID is_IS",
)
_SLOTS = {"name": "name", "first": "name", "last": "name", "address": "address", "street": "address"}


class _Writer:
    def __init__(self) -> None:
        self.random = Random(SEED)
        self.lists = {
            name: [line.strip() for line in re.split(r"[|\n]", text) if line.strip()]
            for name, text in tomllib.loads(Path(__file__).with_name("sentences.toml").read_text("utf-8")).items()
        }
        Faker.seed(SEED)
        self.fakers = {locale: Faker(locale, use_weighting=False) for locale in _ENGLISH + _OTHERS}

    def sentence(self) -> list[tuple[str, str]]:
        """Pieces of text, each with its kind."""
        groups = {"named": 27, "addressed": 15, "plain": 37, "listing": 13, "bare": 8}
        parts: list[tuple[str, str]] = []
        for group in self.random.choices(list(groups), list(groups.values()), k=self._length()):
            parts += [(self.random.choice([" ", " ", ". ", ", ", "\n"]), "")] if parts else []
            template = self.random.choice(self.lists[group])
            parts += self._filled(template.rstrip(".?!") if self.random.random() < 0.35 else template)
        cases: list[Callable[[str], str]] = [str, str.lower, str.upper]
        case = self.random.choices(cases, [62, 35, 3])[0]
        return [(case(text), kind) for text, kind in parts]

    def _length(self) -> int:
        return self.random.choices([1, 2, 5], [80, 15, 5])[0]

    def _filled(self, template: str) -> Iterator[tuple[str, str]]:
        for place, part in enumerate(re.split(r"[{}]", template.replace("~", "\n"))):
            if place % 2 == 0:
                yield re.sub(r"[A-Za-z]+", self._varied, part), ""
            elif part[0].isupper():
                yield from ((text.title(), kind) for text, kind in self._filled(f"{{{part.lower()}}}"))
            elif part in self.lists:
                yield from self._filled(self.random.choice(self.lists[part]))
            else:
                yield self._invented(part), _SLOTS.get(part, "")

    def _varied(self, match: re.Match[str]) -> str:
        """Slips of the keyboard and stray capitals, which must not make a word look like a name."""
        word, chance = match[0], self.random.random()
        if chance < 0.025 and len(word) > 4:
            at = self.random.randrange(1, len(word) - 1)
            return word[:at] + self.random.choice(["", word[at] * 2, word[at + 1]]) + word[at + 1 :]
        return word.capitalize() if chance > 0.98 else word

    def _faker(self, english: float) -> Any:
        return self.fakers[self.random.choice(_ENGLISH if self.random.random() < english else _OTHERS)]

    def _invented(self, slot: str) -> str:
        fake, english = self._faker(0.55), self.fakers["en_US"]
        makers: dict[str, Callable[[], object]] = {
            "first": fake.first_name,
            "last": fake.last_name,
            "name": lambda: self._name(fake),
            "street": lambda: self._street(self._faker(0.35)),
            "address": lambda: self._address(self._faker(0.35)),
            "n": lambda: self.random.randint(1, self.random.choice([9, 12, 31])),
            "number": lambda: self.random.randint(10, 10 ** self.random.randint(2, 10)),
            "year": lambda: self.random.randint(1950, 2030),
            "country": english.country,
            "currency": english.currency_name,
            "job": lambda: english.job().lower(),
            "colour": lambda: english.safe_color_name(),
            "word": english.word,
            "jargon": self.random.choice([english.bs, lambda: english.catch_phrase().lower()]),
            "phone": fake.phone_number,
            "email": lambda: f"{english.word()}{self.random.randint(1, 99)}@{english.free_email_domain()}",
            "code": lambda: english.bothify(self.random.choice(["?#######", "??-#####", "##??##"])).upper(),
        }
        return str(makers[slot]())

    def _name(self, fake: Any) -> str:
        middle = self.random.choices(["", "? ", "?. ", fake.first_name() + " "], [80, 8, 7, 5])[0]
        return f"{fake.first_name()} {middle.replace('?', fake.random_uppercase_letter())}{fake.last_name()}"

    def _street(self, fake: Any) -> str:
        flat = self.random.choice(["Apt.", "Apt", "Suite", "Unit", "Flat"]) + f" {self.random.randint(1, 999)}"
        layouts = ["{0}", "{0} {1}", "{1}, {0}", "{2} {3}", "{3}"]
        layout = self.random.choices(layouts, [55, 15, 5, 15, 10])[0]
        return layout.format(fake.street_address(), flat, self.random.randint(1, 9999), fake.street_name()).strip()

    def _address(self, fake: Any) -> str:
        english = self.fakers["en_US"]
        extras = [(fake.city(), 0.95), (english.state_abbr(), 0.35), (english.state(), 0.1)]
        extras += self.random.sample([(fake.postcode(), 0.75), (english.country(), 0.35)], 2)
        lines = [self._street(fake), *(line for line, chance in extras if self.random.random() < chance)]
        if self.random.random() < 0.3:
            lines = fake.address().split("\n")
        usual = self.random.choice([", ", ", ", "\n", " "])
        return "".join(line + self.random.choice([usual, usual, usual, " "]) for line in lines).strip(", \n")


def _example(parts: list[tuple[str, str]]) -> tuple[Vectors, list[int]]:
    kinds = [KINDS.index(kind) for text, kind in parts for _ in text]
    found = words.split("".join(text for text, _ in parts))[:64]
    return words.features([word[0] for word in found]), [kinds[word.start()] for word in found]


def main() -> None:
    writer = _Writer()
    examples = [_example(writer.sentence()) for _ in range(SENTENCES)]
    weights = network.fit(examples, EPOCHS, np.random.default_rng(SEED))
    np.savez_compressed(
        WEIGHTS, allow_pickle=False, **{name: layer.astype(np.float16) for name, layer in weights.items()}
    )


if __name__ == "__main__":
    main()
