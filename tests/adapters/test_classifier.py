import asyncio

import pytest

from constal.adapters.classifier import Classifier
from constal.sdk.adapter import Call, Done
from tests.language.test_routing import PHRASES


def classify(classifier, text):
    return classifier.call(Call("classify", {}, {"text": text}))


def test_it_names_a_destination_or_declines():
    async def main():
        classifier = Classifier("shop", {"examples": PHRASES})
        calls = [classify(classifier, text) for text in ("My parcel is late", "Tell me a joke")]
        return await asyncio.gather(*calls, classifier.probe(None, {}))

    assert asyncio.run(main()) == [
        Done({"destination": "shipping"}),
        Done({"destination": None}),
        Done("Learned 2 destinations from 6 examples."),
    ]


def test_a_caller_that_gives_up_during_training_does_not_fail_the_others():
    async def main():
        classifier = Classifier("shop", {"examples": PHRASES})
        first, second = (asyncio.create_task(classify(classifier, "My parcel is late")) for _ in range(2))
        await asyncio.sleep(0)
        assert first.cancel()
        return await second

    assert asyncio.run(main()) == Done({"destination": "shipping"})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "one setting"),
        ({"examples": PHRASES, "threshold": 1}, "one setting"),
        ({"examples": {}}, "at least one example"),
        ({"examples": {"billing": "An invoice"}}, '"billing" needs a list'),
        ({"examples": {"billing": []}}, '"billing" needs a list'),
        ({"examples": {"billing": [" "]}}, "both a text and a destination"),
    ],
)
def test_wrong_settings_are_refused_with_their_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Classifier("shop", settings)
