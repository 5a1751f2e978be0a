"""Labelling tools' exports are read with no flags, and each annotation is a vote."""

import json

import pytest

from exports import EXPORTS, TEXTS, VOTES, annotation, task
from labelsift.stream.decoder import DecodedPost
from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Reading
from support import jsonl


def read(sh, content, name="input", **options):
    """The id, text, annotator and label of each arrival."""
    items = [item for _, item in Reading(str(sh.file(content, name)), ReadOptions(**options)).decoded()]
    assert all(isinstance(item, DecodedPost) for item in items), items
    return [(row.id, row.text, row.annotator, row.given) for row in (item.arrival for item in items)]


@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_gives_the_same_votes(sh, export):
    rows = read(sh, EXPORTS[export])
    assert [row[1:] for row in rows if row[3]] == VOTES
    assert sorted(text for _, text in {row[:2] for row in rows}) == sorted(TEXTS)
    assert len({row[0] for row in rows}) == 3


def test_several_questions_are_asked_about(sh):
    both = annotation(1, "billing")
    both["result"] += annotation(1, "high", question="urgency")["result"]
    path = sh.file(json.dumps([task(0, annotation(1, "delivery")), task(1, both)]))
    assert "any of 'queue', 'urgency': name one with --label" in sh.fails("ingest", path)
    assert "`--label queue` or `--label urgency`" in sh.fails("ingest", path, "--label", "topic")
    assert sh.count() == 0
    sh("ingest", path, "--label", "urgency")
    assert sh.exported() == {"70": None, "71": "high"}


def test_a_flat_row_with_an_earlier_label_beside_the_answer_is_asked_about(sh):
    row = {"id": 1, "text": "a", "label": "old", "queue": "new", "annotator": 1, "annotation_id": 1, "lead_time": 1}
    assert "any of 'label', 'queue'" in sh.fails("ingest", sh.file([row]))
    assert read(sh, [row], label="queue") == [("1", "a", "1", "new")]


def test_paths_into_a_tools_record_still_work(sh):
    path = "annotations.0.result.0.value.choices"
    rows = read(sh, [task(0, annotation(1, "billing"))], text=("data.source",), label=path)
    assert rows == [("70", "mail", None, "billing")]


def test_the_users_own_id_outranks_the_tools(sh):
    tasks = [task(0, annotation(1, "a"), id="mine"), task(1, annotation(1, "a"), id=3, labelsift_id="ours")]
    assert [row[0] for row in read(sh, tasks)] == ["mine", "ours"]


def test_an_export_with_no_label_of_a_whole_text_says_so(sh):
    spans = {"completed_by": 1, "result": [{"from_name": "ner", "value": {"start": 0, "end": 3, "labels": ["ORG"]}}]}
    path = sh.file([task(0, spans)])
    assert "not of spans or tokens such as named entities: give `--unlabelled`" in sh.fails("ingest", path)
    assert "1 stored" in sh("ingest", path, "--unlabelled").stderr


def test_a_broken_task_stops_no_other(sh):
    notes = sh.ingest([task(0) | {"data": {}}, task(1, annotation(1, "a")), task(2, "cut")])
    assert "1 stored, 2 rejected" in notes
    assert "line 3, rejected: it is no whole Label Studio record" in notes


@pytest.mark.parametrize(
    ("name", "options", "annotator"),
    [("admin.jsonl", {}, "admin"), ("all.jsonl", {}, None), ("admin.jsonl", {"annotator": "none"}, None)],
)
def test_doccano_names_its_files_after_their_annotators(sh, name, options, annotator):
    row = {"id": 1, "text": "a", "label": ["x"], "Comments": []}
    assert read(sh, [row], name, **options) == [("1", "a", annotator, "x")]


def test_any_file_can_be_one_annotators(sh):
    files = [sh.file(f"id,text,label\n1,a,{label}\n", f"{label}.csv") for label in "xy"]
    assert "--annotator @file" in sh("ingest", *files).stderr
    assert read(sh, "id,text,label\n1,a,x\n", "first.csv", annotator="@file") == [("1", "a", "first", "x")]


def test_one_annotators_copies_stay_apart_and_meet_anothers(sh):
    ids = [row[0] for row in read(sh, "text,label,annotator\na,x,p\na,x,p\na,y,q\n")]
    assert ids[0] == ids[2] != ids[1]


def test_spacy_has_pairs_and_one_class_for_two(sh):
    pairs = [["a", {"cats": {"GOOD": True}}], ["b", {"cats": {"GOOD": 0}}]]
    for content in (json.dumps(pairs), jsonl({"text": text} | cats for text, cats in pairs)):
        assert [(row[1], row[3]) for row in read(sh, content)] == [("a", "GOOD"), ("b", "not_GOOD")]


RASA = """version: "3.1"
nlu:
- intent: no
  examples: |
    - not to [New York](city)
    - nor [two]{"entity": "count"} [of them]
- synonym: nyc
  examples: |
    - big apple
- intent: yes
  examples:
  - text: |
      sure
"""


@pytest.mark.parametrize(
    "content",
    [
        RASA,
        '## intent:no\n- not to [New York](city)\n- nor two [of them]\n\n'
        '## synonym:nyc\n- big apple\n## intent:yes\n* sure',
        json.dumps(
            {"rasa_nlu_data": {"regex_features": [{"name": "n"}], "common_examples": [
                {"text": "not to New York", "intent": "no"}, {"text": "nor two [of them]", "intent": "no"},
                {"text": "sure", "intent": "yes"},
            ]}}
        ),
    ],
    ids=["yaml", "markdown", "json"],
)  # fmt: skip
def test_rasa_loses_its_markup(sh, content):
    sh.ingest(content)
    rows = [(row["text"], row["label"]) for row in sh.rows("export")]
    assert rows == [("not to New York", "no"), ("nor two [of them]", "no"), ("sure", "yes")]
