"""Seeded sequences of all that changes a store, against a plain model of the invariants."""

import os
import random
from collections import Counter, namedtuple

import pytest

from labelsift import Dataset, LabelsiftError
from support import posts

MODEL, RULE, PERSON = 1, 2, 3
Said = namedtuple("Said", "batch author label text given copy follows", defaults=(False, None))


class Plain:
    """Drives a `Dataset`, and works out each label from the manual's rules alone."""

    def __init__(self, dataset, folder, seed):
        self.dataset, self.folder, self.rng = dataset, folder, random.Random(seed)
        self.rows, self.said, self.versions, self.deleted = {}, {}, set(), set()
        self.renames, self.batches, self.undone = {}, [], set()
        self.fresh = iter(posts(1_000, seed, wrong=0.15)[0])
        self.ingest(120)
        dataset.config(repeats=1, shuffles=2, rounds=1, round_cap=0.1)

    def name(self, label):
        for batch, (old, new) in self.renames.items():
            label = new if label == old and batch not in self.undone else label
        return label

    def deciding(self, id_):
        text, given = self.rows[id_]
        standing = [said for said in self.said.get(id_, ()) if self.undone.isdisjoint((said.batch, said.follows))]
        in_force = [said for said in standing if said.text == text or (said.author, said.given) == (PERSON, given)]
        return max(in_force, key=lambda said: (said.author, said.text == text, said.batch), default=None)

    def author(self, id_):
        return said.author if (said := self.deciding(id_)) else 0

    def stored(self, id_):
        return said.label if (said := self.deciding(id_)) else self.rows[id_][1]

    def label(self, id_):
        return self.name(self.stored(id_))

    def say(self, batch, author, id_, label, *rest):
        label = self.stored(id_) if label == self.label(id_) else label
        self.said.setdefault(id_, []).append(Said(batch, author, label, *self.rows[id_], *rest))
        self.batches += [batch] * (batch not in self.batches)

    def some(self):
        """Mostly an example with a past, where the steps meet."""
        busy = sorted(self.said.keys() & self.rows.keys())
        return self.rng.choice(busy if busy and self.rng.random() < 0.6 else sorted(self.rows))

    def any_label(self):
        return self.rng.choice(sorted(set(map(self.label, self.rows))))

    def arrive(self, rows):
        tweets = [{"id_str": id_, "text": text, "user": {"id_str": id_, "lang": label}} for id_, text, label in rows]
        self.dataset.ingest(tweets)
        for id_, text, label in rows:
            if id_ not in self.deleted and (id_, text, label) not in self.versions:
                self.rows[id_] = text, label
                self.versions.add((id_, text, label))

    def ingest(self, count=3):
        self.arrive([(row["id"], row["text"], row["label"]) for row in (next(self.fresh) for _ in range(count))])

    def copy(self):
        self.arrive([(next(self.fresh)["id"], *self.rows[self.some()])])

    def replay(self):
        self.arrive(self.rng.sample(sorted(self.versions), 30))

    def edit(self):
        id_, other = self.some(), next(self.fresh)
        text, label = self.rows[id_]
        self.arrive([(id_, *self.rng.choice([(other["text"], label), (text, "ja"), (other["text"], other["label"])]))])

    def delete(self):
        self.dataset.ingest([{"delete": {"status": {"id_str": (id_ := self.some())}}}])
        self.deleted.add(id_)
        del self.rows[id_]

    def verdict(self):
        id_, label = self.some(), self.any_label()
        key = self.rows[id_][0], self.label(id_)
        alike = [other for other in self.rows if (self.rows[other][0], self.label(other)) == key]
        batches = self.dataset.verdict([{"id": id_, "label": label}], reviewer="one")["batches"]
        changed = {other for other in alike for batch in batches if batch in self.batches_of(other)}
        for other in alike:
            last = self.deciding(other)
            assert other in changed or (last.author == PERSON and (self.label(other) == label or other != id_))
        for other in changed:
            self.say(batches[0], PERSON, other, label, other != id_)

    def batches_of(self, id_):
        return [line["batch"] for line in self.dataset.explain(id_)["history"]]

    def rule(self):
        word, label = self.rng.choice(self.rows[self.some()][0].split()), self.any_label()
        (path := self.folder / "rule.toml").write_text(f"[[rule]]\npattern = '{word}'\nset = '{label}'", "utf-8")
        due = {i for i, (text, _) in self.rows.items() if word in text and self.author(i) < PERSON}
        due = {id_ for id_ in due if self.label(id_) != label}
        changes = self.dataset.relabel(rules=path)
        assert set(changes["id"]) == due
        for id_ in due:
            self.say(int(changes["batch"][0]), RULE, id_, label)

    def rename(self):
        old, new = self.any_label(), f"name {len(self.batches)}"
        self.dataset.rename_label(old, new)
        self.batches.append(self.dataset.history()["batches"][-1]["number"])
        self.renames[self.batches[-1]] = old, new

    def undo(self):
        if self.batches and (batch := self.rng.choice(self.batches[-6:])) not in self.undone:
            self.dataset.undo(batch)
            self.undone.add(batch)
        elif self.batches:
            with pytest.raises(LabelsiftError, match="already undone"):
                self.dataset.undo(batch)

    def audit(self):
        assert self.dataset.audit()["examples"] == len(self.rows)
        assert all(self.author(id_) < PERSON or self.deciding(id_).text != self.rows[id_][0] for id_ in self.top())

    def top(self):
        return self.dataset.top(None)["id"]

    def night(self):
        """What the model suggests cannot be foretold, but what it may touch can."""
        known = len(self.dataset.history()["batches"])
        assert self.dataset.nightly()["good"]
        new = {batch["number"]: batch["by"] for batch in self.dataset.history()["batches"][known:]}
        for id_ in self.dataset.to_frame(changes=True)["id"].tolist() + list(self.rows.keys() & self.said.keys()):
            self.take_from_night(id_, new)

    def take_from_night(self, id_, new):
        heard = {said.batch for said in self.said.get(id_, ())}
        for line in (line for line in self.dataset.explain(id_)["history"] if line["batch"] in new.keys() - heard):
            undone = [said for said in self.said.get(id_, ()) if said.batch in self.undone]
            assert self.name(line["label"]) not in [self.name(said.label) for said in undone]
            if new[line["batch"]] == "model":
                assert self.author(id_) == 0
                self.say(line["batch"], MODEL, id_, line["label"])
            else:
                verdicts = self.said[line["reason"].removeprefix("a copy of ")]
                last = [said for said in verdicts if said.author == PERSON and said.batch not in self.undone][-1]
                assert (self.author(id_) < PERSON, last.text) == (True, self.rows[id_][0])
                self.say(line["batch"], PERSON, id_, line["label"], True, last.batch)

    def check(self):
        found = {row.id: (row.text, row.given_label, row.label) for row in self.dataset.to_frame().itertuples()}
        assert found == {id_: (*row, self.label(id_)) for id_, row in self.rows.items()}
        assert self.dataset.status()["labels"] == Counter(label for _, _, label in found.values())


STEPS = {
    "ingest": 4,
    "copy": 8,
    "replay": 3,
    "edit": 10,
    "delete": 3,
    "verdict": 12,
    "rule": 4,
    "rename": 2,
    "undo": 10,
}
SEEDS = int(os.environ.get("SEQUENCES", 1))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_sequence_of_steps_leaves_the_labels_that_the_rules_give(both, seed):
    with Dataset(both.store) as dataset:
        plain = Plain(dataset, both.folder, 2 * seed + both.store.startswith("mongodb"))
        steps = [*Counter(STEPS).elements(), "audit", "night", "night", "night"]
        for step in plain.rng.sample(steps, len(steps)):
            getattr(plain, step)()
            plain.check()
