"""What docs/history.md says of labels, written plainly and with no code of the product's."""

from collections import Counter, defaultdict, namedtuple

# One row of an ingested file.
Row = namedtuple("Row", "batch text label annotator split")
# `role` is model, rule, reviewer or owner. `outcome` is a label, DROP or AMBIGUOUS. `saw` is the label just before.
# `follows` holds the batches that a night has extended to this later copy.
Said = namedtuple("Said", "batch role who outcome version saw copy follows", defaults=(False, ()))
# `since` is the ingest since which the text and the given label have been what they are.
Version = namedtuple("Version", "text given since votes first_batch split")
State = namedtuple("State", "label reviewed ambiguous decided_by dropped")
DROP, AMBIGUOUS = "drop", "ambiguous"


def as_read(text):
    """What copies have in common."""
    return text.removeprefix("RT @someone: ")


class Reference:
    def __init__(self):
        self.rows, self.said = defaultdict(list), defaultdict(list)
        # By batch, (old, new).
        self.renames = {}
        self.undone = set()

    def name(self, label):
        for batch, (old, new) in self.renames.items():
            label = new if label == old and batch not in self.undone else label
        return label

    def ids(self):
        return [id_ for id_ in self.rows if self.version(id_)]

    def version(self, id_):
        version = None
        for row in (row for row in self.rows[id_] if row.batch not in self.undone):
            split, own_vote = row.split or (version and version.split), {row.annotator: row}
            if not version or row.text != version.text:
                version = Version(row.text, row.label, row.batch, own_vote, row.batch, split)
                continue
            votes = version.votes | own_vote
            counts = Counter(vote.label for vote in votes.values())
            given = max(votes.values(), key=lambda vote: (counts[vote.label], vote.batch)).label
            if given != version.given:
                first_batch = row.batch if len(votes) == 1 else version.first_batch
                version = Version(row.text, given, row.batch, votes, first_batch, split)
            elif len(votes) > 1 and row.label != getattr(version.votes.get(row.annotator), "label", None):
                version = version._replace(votes=votes)
        return version

    def standing(self, id_):
        return [said for said in self.said[id_] if self.undone.isdisjoint([said.batch, *said.follows])]

    def by_people(self, id_):
        """(What people have said of an earlier text under the same given label, and what of the present text)"""
        now, people = self.version(id_), [said for said in self.standing(id_) if said.role in ("reviewer", "owner")]
        present = [said for said in people if as_read(said.version.text) == as_read(now.text)]
        return [said for said in people if said not in present and said.version.given == now.given], present

    def majority(self, said):
        """Each reviewer's last verdict that is with the majority. None if nobody has reviewed, and [] in a tie."""
        verdicts = {each.who: each for each in said if each.role == "reviewer" and not each.follows}
        verdicts = list(verdicts.values()) or [each for each in said if each.follows][-1:]
        counts = Counter(self.name(each.outcome) for each in verdicts).most_common()
        if len(counts) > 1 and counts[0][1] == counts[1][1]:
            return []
        return [each for each in verdicts if self.name(each.outcome) == counts[0][0]] or None

    def state(self, id_):
        """Its label is as it was written, before any rename."""
        now, (earlier, present) = self.version(id_), self.by_people(id_)
        state = State(now.given, False, False, "source", False)

        def after(said, reviewed=False):
            label = state.label if said.outcome in (DROP, AMBIGUOUS) else said.outcome
            return State(label, reviewed, said.outcome == AMBIGUOUS, said.who, said.outcome == DROP)

        last_words = {(said.role, said.who): said for said in present or earlier}.values()
        known_to_people = {self.name(s.saw if s.outcome in (DROP, AMBIGUOUS) else s.outcome) for s in last_words}
        for role in ("model", "rule"):
            for said in self.standing(id_):
                on_this_version = said.version[:2] == now[:2] and said.version.since >= now.since
                if (
                    said.role == role
                    and on_this_version
                    and (not last_words or self.name(said.outcome) in known_to_people)
                ):
                    state = after(said)
        for said, reviewed in ((earlier, False), (present, True)):
            if winners := self.majority(said):
                state = after(winners[0], reviewed)
            elif winners == []:
                state = state._replace(reviewed=False, ambiguous=False, decided_by="tie")
            for order in (each for each in said if each.role == "owner"):
                state = after(order, reviewed)
        return state

    def label(self, id_):
        return self.name(self.state(id_).label)

    def is_open_to_models(self, id_):
        return self.state(id_).decided_by in ("source", "model") and self.version(id_).split != "test"

    def copies(self, id_):
        """Those that a person's word on this example covers. What is said of a test row stays among test rows."""

        def key(other):
            return as_read(self.version(other).text), self.label(other), self.state(other).dropped

        own_key, is_test = key(id_), self.version(id_).split == "test"
        alike = [other for other in self.ids() if other != id_ and key(other) == own_key]
        return [other for other in alike if not is_test or self.version(other).split == "test"]

    def say(self, batch, role, who, id_, outcome, *, copy=False, follows=(), saw=None):
        written = self.state(id_).label
        outcome = written if outcome == self.name(written) else outcome
        self.said[id_].append(Said(batch, role, who, outcome, self.version(id_), saw or written, copy, follows))

    def data_set(self):
        """By id, what an export has."""
        states = {id_: (self.version(id_), self.state(id_)) for id_ in self.ids()}
        return {
            id_: (version.text, version.given, self.name(state.label), *state[1:4])
            for id_, (version, state) in states.items()
            if not state.dropped
        }
