"""The ranking as verdicts change it, the queue of questions, and the count of wrong labels that remain."""

from labelsift.review.accepting import StandIns, accept_top
from labelsift.review.answers import retract, save_answer
from labelsift.review.claims import release
from labelsift.review.dealer import Dealer
from labelsift.review.explanation import explain, history_rows
from labelsift.review.queue import QUESTION_FIELDS, Asking, Question, next_questions
from labelsift.review.ranking import Filter, all_scored, audited_suspects, scored, suspects
from labelsift.review.rescoring import CurrentScores, Lessons, current_scores, require_current, warn_if_stale
from labelsift.review.retraining import retrained
from labelsift.review.reviewers import reviewer_records, with_reviewers
from labelsift.review.sampling import hits, kept_for_measuring
from labelsift.review.sitting import Sitting
from labelsift.review.team import disagreements, hidden_from, open_cases, scored_blind, team_progress
from labelsift.review.verdict_files import AMBIGUOUS, DROP, SHEET_FIELDS, VERDICT_WORDS, Imported, import_verdicts
from labelsift.review.wrong_labels import WrongLabels, completed, expected_errors, wrong_labels

__all__ = [
    "AMBIGUOUS",
    "DROP",
    "QUESTION_FIELDS",
    "SHEET_FIELDS",
    "VERDICT_WORDS",
    "Asking",
    "CurrentScores",
    "Dealer",
    "Filter",
    "Imported",
    "Lessons",
    "Question",
    "Sitting",
    "StandIns",
    "WrongLabels",
    "accept_top",
    "all_scored",
    "audited_suspects",
    "completed",
    "current_scores",
    "disagreements",
    "expected_errors",
    "explain",
    "hidden_from",
    "history_rows",
    "hits",
    "import_verdicts",
    "kept_for_measuring",
    "next_questions",
    "open_cases",
    "release",
    "require_current",
    "retract",
    "retrained",
    "reviewer_records",
    "save_answer",
    "scored",
    "scored_blind",
    "suspects",
    "team_progress",
    "warn_if_stale",
    "with_reviewers",
    "wrong_labels",
]
