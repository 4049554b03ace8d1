from collections import namedtuple

from constal.knowledge.markdown import PASSAGE_LENGTH, from_text, passages, split_title

Document = namedtuple("Document", "title passages")


def parse(markdown, default_title):
    title, text = split_title(markdown, default_title)
    return Document(title, tuple(passages(text)))


def test_markup_becomes_plain_text_with_list_items_on_their_own_lines():
    markdown = """---
layout: help
---
# The *reading* room

Bring your **card** and
see [the map](/map).

<!-- not for readers -->

- No `food`
- No calls

3. Sign in
4. Sit down

| Day | Hours |
|---|---|
| Monday | 9 to 5 |
"""
    text = "Bring your card and see the map.\n\n- No food\n- No calls\n\n3. Sign in\n4. Sit down\n\n"
    assert parse(markdown, "room") == Document("The reading room", (text + "Day | Hours\nMonday | 9 to 5",))


def test_each_heading_starts_a_passage():
    assert parse("# Loans\nThree weeks.\n## Fines\nNone.\n## Empty", "").passages == ("Three weeks.", "Fines\nNone.")


def test_a_file_without_a_heading_takes_the_default_title():
    assert parse("Closed on Sundays.", "hours") == Document("hours", ("Closed on Sundays.",))


def test_a_long_section_is_split_between_sentences_and_keeps_its_heading():
    sentences = " ".join(f"Rule {number} applies to every reader." for number in range(100))
    found = parse(f"# Rules\n## In full\n{sentences}", "").passages
    bodies = [passage.removeprefix("In full\n") for passage in found]
    assert all(passage.startswith("In full\nRule") for passage in found)
    assert max(map(len, bodies)) <= PASSAGE_LENGTH
    assert " ".join(bodies) == sentences


def test_text_without_sentences_is_split_too():
    found = parse("word " * 1000, "").passages
    assert max(map(len, found)) <= PASSAGE_LENGTH
    assert " ".join(found).split() == ["word"] * 1000


def test_front_matter_can_give_the_title():
    assert parse("---\r\ntitle: 'Hours'\r\n---\r\n## Sunday\r\nClosed.", "") == ("Hours", ("Sunday\nClosed.",))


def test_the_text_of_html_blocks_is_kept():
    assert passages("<details><summary>Pets?</summary>Guide dogs only.</details>") == ["Pets? Guide dogs only."]


def test_plain_text_keeps_its_symbols_and_numbers():
    text = "Write to <desk> about *late_fees* &amp; [more].\n\n# 7 is shut\n\n5. days\n30. days"
    assert passages(from_text(text)) == [text]
