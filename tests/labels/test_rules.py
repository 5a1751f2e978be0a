import pytest

from support import posts


def rules(shell, *bodies):
    return shell.file("".join(f"[[rule]]\n{body}\n" for body in bodies), "rules.toml")


def test_each_kind_of_condition_and_a_conflict(both):
    both.ingest("id,text,label\n1,привет all,en\n2,señor,en\n3,Order #4711,es\n4,привет señor,en\n5,Order #1,ru\n")
    path = rules(
        both,
        'name = "russian"\nscript = "cyrillic"\nshare = 0.5\nset = "ru"',
        'name = "tilde"\ncharacters = "ñ¿"\nset = "es"',
        "pattern = '^Order #\\d+'\nwhen = 'es'\nset = 'en'",
    )
    assert "'russian' and 'tilde' conflict on 1 examples (first '4')" in both("relabel", "--rules", path).stderr
    assert both.exported() == {"1": "ru", "2": "es", "3": "en", "4": "en", "5": "ru"}
    assert "nothing to change" in both("relabel", "--rules", path).stderr


def test_a_label_that_is_ruled_out_gives_way_to_the_best_remaining(sh, audited):
    sh.ingest([{"id": "x", "text": "el tren llegó tarde ####", "label": "ja"}])
    path = rules(sh, "pattern = '####'\nnot = ['ja', 'ru']")
    sh.ingest(posts(50, seed=1)[0])
    assert "no suggestion yet" in sh("relabel", "--rules", path).stderr
    audited(sh, 300)
    assert [(change["id"], change["label"]) for change in sh.rows("relabel", "--rules", path)] == [("x", "es")]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("script = 'Elvish'\nset = 'a'", "no Unicode script"),
        ("pattern = '('\nset = 'a'", "no regular expression"),
        ("patern = 'x'\nset = 'a'", "unknown field `patern`"),
        ("script = 'Han'\nshare = 30\nset = 'a'", "share"),
        ("set = 'a'", "no condition"),
        ("pattern = 'x'", "`set` or `not`"),
        ("pattern = 'x'\nset = 'c'", "unknown label 'c'"),
        ("pattern = '(a|aa)+$'\nset = 'b'", "timed out"),
    ],
)
def test_a_mistake_names_its_rule(sh, body, words):
    sh.ingest(f"text,label\n{'a' * 80}!,a\nb,b\n")
    message = sh.fails("relabel", "--rules", rules(sh, f"name = 'mine'\n{body}"))
    assert "'mine'" in message
    assert words in message
    assert [batch["kind"] for batch in sh.json("history")["batches"]] == ["ingest"]


def test_suggested_rules_fix_foreign_scripts_and_spare_emoticons(sh):
    rows, truth = posts(1_500, wrong=0.2)
    faces = ["¯\\_(ツ)_/¯", "ok (ﾟДﾟ)", "ಠ_ಠ", "what ヽ(ﾟДﾟ)ﾉ", "ლ(ಠ益ಠლ)"]
    sh.ingest(rows + [{"id": f"face{i}", "text": faces[i % 5], "label": "en"} for i in range(40)], "--binary", "en")
    suggested = sh("rules", "suggest").stdout
    assert "texts labelled 'en' are in Cyrillic" in suggested
    changed = {change["id"] for change in sh.rows("relabel", "--rules", sh.file(suggested))}
    assert changed == {row["id"] for row in rows if row["label"] == "en" and truth[row["id"]] in ("ru", "ja")}


def test_saved_rules_keep_no_comments(both):
    both.ingest("text,label\na,1\nb,2\n")
    both("rules", "save", rules(both, "# a quoted post\nname = 'n'\npattern = '\\d \"'\nnot = 1"))
    shown = both("rules", "show").stdout
    assert shown == '[[rule]]\nname = "n"\npattern = "\\\\d \\""\nnot = "1"\n'
    both("rules", "clear")
    assert "No rules" in both("rules", "show").stdout
