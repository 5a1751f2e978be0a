import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsift.base.errors import LabelsiftError
from labelsift.judge.guide import Guide
from labelsift.judge.prompt import Prompt
from labelsift.judge.questions import Question
from labelsift.labels.tags import tag_set

GUIDE = Guide("Is it spam?", {"spam": "Unasked advertising"})
words = st.text(min_size=1).map(str.strip).filter(bool)


@given(words, st.dictionaries(words, words, max_size=3))
def test_a_guide_is_read_back_as_it_was_printed(task, meanings):
    assert Guide.from_toml(Guide(task, meanings).to_toml(["no meaning yet"])) == Guide(task, meanings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task = spam", "not valid TOML"),
        ('spam = "advertising"', "has 'spam', but a guide has only"),
        ('labels = ["a"]', r"\[labels\] a table"),
        ('[labels]\nv1.2 = "new"', "'v1' is not a text"),
    ],
)
def test_a_faulty_guide_is_refused(text, message):
    with pytest.raises(LabelsiftError, match=message):
        Guide.from_toml(text)


@given(st.text(), st.none() | st.text())
def test_only_the_last_message_depends_on_the_example_and_it_holds_it_verbatim(text, second):
    prompt = Prompt(GUIDE, ["spam", "ham"])
    *prefix, last = prompt.messages(Question("key", text, second, ("spam",)))
    assert prefix == prompt.messages(Question("other", "other"))[:-1]
    assert "Is it spam?" in prefix[0]["content"]
    assert '- "ham"\n- "spam": Unasked advertising' in prefix[0]["content"]
    assert last == {
        "role": "user",
        "content": f"Text:\n{text}" + ("" if second is None else f"\n\nSecond text:\n{second}"),
    }


@given(st.permutations(["l007", "l150", "l299"]))
def test_a_shortlist_does_not_tell_which_label_came_first(candidates):
    prompt = Prompt(Guide("", {"l150": "The middle"}), [f"l{number:03}" for number in range(300)])
    question = Question(1, "hello", candidates=tuple(candidates))
    system, user = prompt.messages(question)
    assert "l007" not in system["content"]
    assert user["content"] == 'The labels:\n- "l007"\n- "l150": The middle\n- "l299"\n\nText:\nhello'
    schema = prompt.response_format(question)["json_schema"]["schema"]
    assert schema["properties"]["label"]["enum"] == ["l007", "l150", "l299"]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"label": "spam"}', "spam"),
        ('```json\n{"label": "spam"}\n```', "spam"),
        ('Here it is: {"label": "SPAM", "why": "an offer"}', "spam"),
        ('<think>Perhaps {"label": "1"}?</think>\n{"label": "spam"}', "spam"),
        (" **Spam**.\n", "spam"),
        ("Label: spam", "spam"),
        ('{"label": ["spam"]}', "spam"),
        ('{"label": 1}', "1"),
        ("1.0", "1.0"),
        ('{"label": true}', "True"),
        ("null", "null"),
        ("us.", "us"),
        ('{"label": null}', None),
        ("Us", None),
        ("not spam", None),
        ('{"label": "eggs"}', None),
        ('{"label": "spam"} or {"label": "1"}', None),
        ('{"label": ["spam", "1"]}', None),
        ("", None),
        ("[" * 5_000, None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_reading_a_label(reply, label):
    assert Prompt(GUIDE, ["spam", "1", "1.0", "True", "null", "us", "US"]).label_in(reply) == label


@pytest.mark.parametrize(
    ("reply", "tags"),
    [
        ('{"label": ["b", "A"]}', "ab"),
        ('["a"]', "a"),
        ("a, b", "ab"),
        ('{"label": []}', ""),
        ('{"label": ["a", "z"]}', None),
        ("", None),
    ],
)
def test_reading_tags(reply, tags):
    assert Prompt(GUIDE, "abc", tags=True).label_in(reply) == (None if tags is None else tag_set(tags))


@given(st.lists(words, min_size=1, max_size=4), st.text())
def test_any_label_is_read_and_no_reply_gives_another(labels, reply):
    prompt = Prompt(GUIDE, labels)
    assert prompt.label_in(json.dumps({"label": labels[0]})) == labels[0]
    assert prompt.label_in(reply) in (None, *labels)
