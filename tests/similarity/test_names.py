import logging

import pytest

from isogloss.errors import IsoglossError
from isogloss.similarity.asjp import CONCEPTS, WordList
from isogloss.similarity.names import ListFinder

FINDER = ListFinder(
    [
        WordList(name, iso, speakers, {concept: ["a"] for concept in CONCEPTS[:concepts]})
        for name, iso, speakers, concepts in [
            ("EASTERN_FRISIAN", "frs", 5, 40),
            ("FRISIAN_WESTERN", "fry", 700, 30),
            ("SERBOCROATIAN", "hbs", 100, 40),
            ("SWAHILI_PATE", "swh", 70, 40),
            ("SWAHILI", "swh", 70, 30),
            ("EGYPT_ARABIC", "arz", 500, 40),
            ("STANDARD_ARABIC", "arb", 0, 40),
            ("CANTONESE", "yue", 50, 40),
            ("BEIJING", "cmn", 900, 40),
            ("MANDARIN", "cmn", 900, 30),
            ("NORWEGIAN_BOKMAAL", "nor", 40, 40),
            ("NORWEGIAN_NYNORSK_TOTEN", "nor", 40, 40),
            ("MON", "mnw", 8, 40),
            ("MONGOLIAN", "khk", 20, 40),
            ("GA", "gaa", 6, 40),
            ("YORUBA", "yor", 200, 27),
            ("YORUBA_2", "yor", 200, 28),
            ("HAWAIIAN_CREOLE", "hwc", 6, 40),
            ("ZULU", "zul", 100, 27),
            ("OWN/LIST", "qaa", 0, 40),
        ]
    ]
)


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        ("FRISIAN_WESTERN", ["FRISIAN_WESTERN", "frisian", " Western Frisian", "Frisian, Western", "fry", "FY"]),
        ("EASTERN_FRISIAN", ["eastern frisian", "frs"]),
        ("SERBOCROATIAN", ["Serbian", "sr", "Serbo-Croatian"]),
        ("SWAHILI", ["Swahili", "sw", "swa", "swh"]),
        ("STANDARD_ARABIC", ["Arabic", "ar"]),
        ("MANDARIN", ["Chinese", "zh", "cmn"]),
        ("NORWEGIAN_NYNORSK_TOTEN", ["nn", "Norwegian Nynorsk"]),
        ("MON", ["Mon", "MON"]),
        ("MONGOLIAN", ["mon"]),
        ("YORUBA_2", ["Yorùbá", "yo"]),
        ("OWN/LIST", ["own/list", "qaa"]),
    ],
)
def test_names_and_codes(name, queries):
    assert [FINDER.find(query).name for query in queries] == [name] * len(queries)


def test_a_choice_is_reported_with_its_rivals(caplog):
    caplog.set_level(logging.INFO, "isogloss")
    for query in ("Cantonese", "Serbian", "Frisian", "mon"):
        FINDER.find(query)
    assert caplog.messages == [
        "Serbian is taken as SERBOCROATIAN (hbs).",
        "Frisian is taken as FRISIAN_WESTERN (fry). For another list, give its name: EASTERN_FRISIAN (frs).",
        "mon is taken as MONGOLIAN (khk). For another list, give its name: MON (mnw).",
    ]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("Frisain", "Did you mean FRISIAN_WESTERN"),
        ("Western Frisain", "Did you mean FRISIAN_WESTERN"),
        ("Hawaiian", "Did you mean HAWAIIAN_CREOLE"),  # another language, so it is only suggested
        ("ga", r"\(Irish\). Did you mean GA"),
        ("Mboshi", "'Mboshi'. Recordings can be ranked by sound"),
        ("", "no word list"),
        ("Zulu", "27 of the 40 concepts"),
    ],
)
def test_what_is_not_found(query, message):
    with pytest.raises(IsoglossError, match=message):
        FINDER.find(query)
