import json
from urllib.parse import quote

import pytest

from causelog.delivery.redaction import Redactor, add_secret
from harness import ROOT

VECTORS = json.loads((ROOT / "libs/redaction/test/fixtures/vectors.json").read_text("utf-8"))


def test_the_shared_text_vectors():
    results = {vector["name"]: Redactor().text(vector["text"]) for vector in VECTORS["texts"]}
    assert results == {vector["name"]: vector["redacted"] for vector in VECTORS["texts"]}


def test_the_shared_attribute_vectors():
    results = [Redactor().attribute(vector["key"], vector["value"])[1] for vector in VECTORS["attributes"]]
    assert results == [vector["redacted"] for vector in VECTORS["attributes"]]


@pytest.mark.parametrize("spell", [str, repr, quote, json.dumps, lambda value: json.dumps(json.dumps(value))])
def test_a_registered_value_is_found_however_it_was_escaped(spell):
    value, redactor = 'open "sésame"\\now', Redactor()
    add_secret(value)
    assert redactor.text(spell(value)).strip("\\\"'") == "[REDACTED:secret]"


def test_a_value_registered_later_is_not_hidden_by_the_cache():
    redactor = Redactor()
    assert redactor.text("the swordfish swims") == "the swordfish swims"
    add_secret("swordfish")
    assert redactor.text("the swordfish swims") == "the [REDACTED:secret] swims"
