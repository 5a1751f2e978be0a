"""Tasks for Label Studio, checked by its own SDK's validator against the project that they are for."""

import json

import pytest

from support import posts

OWN_NAMES = '<Text name="body" value="$review"/><Header value="$score"/>'
CHOICES = '<Choice value="True"/><Choice value="Not so"/>'
# For each kind of control: its tag, and two answers with the labels that they are read as.
PROJECTS = {
    "choices": (f'<Choices name="mood" toName="body">{CHOICES}</Choices>', {"true": ["True"], "Not so": ["Not so"]}),
    "taxonomy": (
        f'<Taxonomy name="mood" toName="body"><Choice value="A">{CHOICES}</Choice></Taxonomy>',
        {"A > True": [["A", "True"]], "A > Not so": [["A", "Not so"]]},
    ),
    "rating": ('<Rating name="mood" toName="body" maxRating="5"/>', {"2": 2, "5": 5}),
}


def assert_valid(tasks, config):
    from label_studio_sdk.label_interface import LabelInterface

    project = LabelInterface(config)
    project.validate()
    for task in tasks:
        assert project.validate_task({"data": task["data"]})
        assert [project.validate_prediction(each, return_errors=True) for each in task["predictions"]] == [[]]


def written(sh, *words):
    """The tasks that a command writes, and the config beside them."""
    sh(*words, "--format", "label-studio", "-o", path := sh.folder / "tasks.json")
    return json.loads(path.read_text(encoding="utf-8")), path.with_suffix(".config.xml").read_text(encoding="utf-8")


def answers_in(tasks):
    return [next(iter(task["predictions"][0]["result"][0]["value"].values())) for task in tasks]


def project_export(kind, answers, name="mood"):
    def task(number, answer):
        result = {"from_name": name, "to_name": "body", "type": kind, "value": {kind: answer}}
        data = {"review": f"{name} text {number}", "score": number}
        return {"id": number, "data": data, "annotations": [{"completed_by": 1, "result": [result]}]}

    return [task(number, answer) for number, answer in enumerate(answers, 1)]


@pytest.mark.parametrize("kind", PROJECTS)
def test_corrected_labels_are_valid_in_the_project_they_came_from(sh, kind):
    control, answers = PROJECTS[kind]
    (_, first), (second_label, second) = answers.items()
    export = project_export(kind, [first, first, second])
    sh.ingest(json.dumps(export))
    sh.verdict([{"id": "1", "label": second_label}])
    tasks, config = written(sh, "export")
    assert answers_in(tasks) == [second, first, second]
    assert [task["data"] for task in tasks] == [task["data"] | {"labelsift_id": str(task["id"])} for task in export]
    assert_valid(tasks, f"<View>{OWN_NAMES}{control}</View>")
    assert_valid(tasks, config)


@pytest.mark.parametrize(
    "flags", [("--text", "title", "--text", "review"), ("--text", "review", "--text-pair", "title")]
)
def test_a_task_keeps_its_own_id_and_both_its_texts(sh, flags):
    export = project_export("choices", [["a"], ["b"]])
    for task in export:
        task["data"] |= {"id": f"own{task['id']}", "title": f"title {task['id']}"}
    sh.ingest(json.dumps(export), *flags)
    tasks, config = written(sh, "export")
    assert [task["data"] for task in tasks] == [task["data"] | {"labelsift_id": task["data"]["id"]} for task in export]
    assert_valid(tasks, config)


def test_a_label_that_the_project_may_lack_is_named(sh):
    sh.ingest(json.dumps(project_export("choices", [["a"], ["b"]])))
    sh.verdict([{"id": "1", "label": "c"}], "--new-labels")
    assert "never used 'c'" in sh("export", "--format", "label-studio").stderr


def test_a_flat_export_goes_back_under_its_columns_names_and_says_what_was_assumed(sh):
    row = {"annotation_id": 1, "annotator": 1, "id": 1, "label": "a", "text": "some text"}
    sh.ingest([row, row | {"annotation_id": 2, "id": 2, "label": "b", "text": "other text"}])
    assert 'name="label" toName="text"' in sh("export", "--format", "label-studio").stderr
    choices = '<Choices name="label" toName="text"><Choice value="a"/><Choice value="b"/></Choices>'
    assert_valid(written(sh, "export")[0], f'<View><Text name="text" value="$text"/>{choices}</View>')


def test_the_examples_of_two_projects_go_to_a_new_one(sh):
    for name in ("mood", "topic"):
        sh("ingest", sh.file(json.dumps(project_export("choices", [["a"], ["b"]], name)), name), "--id-prefix", name)
    assert "need a new project" in sh("export", "--format", "label-studio").stderr
    assert_valid(*written(sh, "export"))


def test_an_export_predicts_the_label_and_a_question_the_suggestion(sh):
    sh.ingest(posts(120)[0])
    sh("audit", "--repeats", 1, "--folds", 2, "--model", "generative")
    doubted = sh.rows("top", "-n", 1)[0]
    assert doubted["suggested"] != doubted["label"]
    tasks, config = written(sh, "review", "--next", 3, "--worst-first")
    assert answers_in(tasks)[0] == [doubted["suggested"]]
    assert_valid(tasks, config)
    sh.verdict([{"id": doubted["id"], "label": doubted["label"]}])
    tasks, config = written(sh, "export")
    assert answers_in(tasks) == [[label] for label in sh.exported().values()]
    assert_valid(tasks, config)


def test_a_config_of_the_users_own_is_not_replaced(sh):
    sh.ingest([{"text": "one", "label": "a"}])
    written(sh, "export")
    sh.ingest([{"text": "two", "label": "b"}])
    assert 'value="b"' in written(sh, "export")[1]
    sh.file("<View/>", "tasks.config.xml")
    assert written(sh, "export")[1] == "<View/>"
