"""Test agents on the real engine, with a scripted model, fake resources, a clock and crashes. See docs/testing.md."""

from constal.testing import sandbox

sandbox.enter()

from constal.sdk.adapter import Refused, Unknown
from constal.sdk.model import ModelError
from constal.testing.fakes import Fake, ScriptedModel, calls
from constal.testing.harness import Harness

__all__ = ["Fake", "Harness", "ModelError", "Refused", "ScriptedModel", "Unknown", "calls"]
