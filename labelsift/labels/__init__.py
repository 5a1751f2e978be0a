"""What an example's label is now, and why: versions, votes, verdicts, changes, rules, renames and undo."""

from labelsift.labels.arrays import LabelArrays
from labelsift.labels.arrivals import add_arrivals
from labelsift.labels.blanks import DELETED
from labelsift.labels.changes import (
    by_hand,
    change_to,
    copies_of,
    examples_named,
    never_undone,
    renaming,
    require_known_labels,
    without_repeats,
)
from labelsift.labels.deletions import (
    AccountNews,
    AccountState,
    blanks_among,
    delete_examples,
    under_account,
    update_accounts,
)
from labelsift.labels.filters import Where
from labelsift.labels.frozen import Frozen
from labelsift.labels.lines import Line, lines_of
from labelsift.labels.names import MAX_NAME_CHARS, checked_label, label_name, name_of
from labelsift.labels.precedence import last_words
from labelsift.labels.recording import (
    batch_numbered,
    publish_batches,
    record_batch,
    settle,
    standing_between,
    take_back,
    write_batches,
)
from labelsift.labels.retention import remove_expired, remove_old_blanks
from labelsift.labels.rules.applying import check_rule_labels, rules_proposal, ruling, save_rules, saved_rules
from labelsift.labels.rules.files import Rule, as_toml, read_rules
from labelsift.labels.rules.suggestions import suggest_rules
from labelsift.labels.tags import by_tag, is_tag_set, refuse_with_tags, shown, spelt_out, tag_set, tags_of
from labelsift.labels.verdicts import Judged, Verdict, checked_examples, judged, late_copies, verdicts_proposal
from labelsift.labels.versions import Fate, cast_votes, supersedes, votes_of
from labelsift.labels.view import LabelView, Proposal

__all__ = [
    "DELETED",
    "MAX_NAME_CHARS",
    "AccountNews",
    "AccountState",
    "Fate",
    "Frozen",
    "Judged",
    "LabelArrays",
    "LabelView",
    "Line",
    "Proposal",
    "Rule",
    "Verdict",
    "Where",
    "add_arrivals",
    "as_toml",
    "batch_numbered",
    "blanks_among",
    "by_hand",
    "by_tag",
    "cast_votes",
    "change_to",
    "check_rule_labels",
    "checked_examples",
    "checked_label",
    "copies_of",
    "delete_examples",
    "examples_named",
    "is_tag_set",
    "judged",
    "label_name",
    "last_words",
    "late_copies",
    "lines_of",
    "name_of",
    "never_undone",
    "publish_batches",
    "read_rules",
    "record_batch",
    "refuse_with_tags",
    "remove_expired",
    "remove_old_blanks",
    "renaming",
    "require_known_labels",
    "rules_proposal",
    "ruling",
    "save_rules",
    "saved_rules",
    "settle",
    "shown",
    "spelt_out",
    "standing_between",
    "suggest_rules",
    "supersedes",
    "tag_set",
    "tags_of",
    "take_back",
    "under_account",
    "update_accounts",
    "verdicts_proposal",
    "votes_of",
    "without_repeats",
    "write_batches",
]
