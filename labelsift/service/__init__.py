"""Each use of the product, once: typed options in, typed records out. The adapters call nothing else."""

from labelsift.labels import suggest_rules
from labelsift.report import batch_changes, history_of
from labelsift.review import retract
from labelsift.service.auditing import audit, evaluate, explanation, nightly, predict, top
from labelsift.service.browsing import Browsing, browse, outline, overview, people, to_settle
from labelsift.service.changing import RelabelOptions, keep_rules, kept_rules, relabel, rename, texts_of, undo
from labelsift.service.checking import check, simulate
from labelsift.service.desk import Desk
from labelsift.service.finding import annotators, findings, findings_text
from labelsift.service.ingesting import Intake, follow, ingest, link_to
from labelsift.service.inviting import add_link, invited, links, origin_of, reviewer_name, revoke_link
from labelsift.service.preparing import prepare
from labelsift.service.reporting import (
    as_input,
    causes,
    exported,
    label_counts,
    label_studio_config,
    report,
    require_recent,
    status,
    write_as_input,
    write_questions,
    write_table,
)
from labelsift.service.reviewing import answer, asking, login, questions, sitting, verdicts
from labelsift.service.stores import config, opened

__all__ = [
    "Browsing",
    "Desk",
    "Intake",
    "RelabelOptions",
    "add_link",
    "annotators",
    "answer",
    "as_input",
    "asking",
    "audit",
    "batch_changes",
    "browse",
    "causes",
    "check",
    "config",
    "evaluate",
    "explanation",
    "exported",
    "findings",
    "findings_text",
    "follow",
    "history_of",
    "ingest",
    "invited",
    "keep_rules",
    "kept_rules",
    "label_counts",
    "label_studio_config",
    "link_to",
    "links",
    "login",
    "nightly",
    "opened",
    "origin_of",
    "outline",
    "overview",
    "people",
    "predict",
    "prepare",
    "questions",
    "relabel",
    "rename",
    "report",
    "require_recent",
    "retract",
    "reviewer_name",
    "revoke_link",
    "simulate",
    "sitting",
    "status",
    "suggest_rules",
    "texts_of",
    "to_settle",
    "top",
    "undo",
    "verdicts",
    "write_as_input",
    "write_questions",
    "write_table",
]
