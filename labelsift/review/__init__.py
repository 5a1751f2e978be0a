"""The ranking as verdicts change it, the queue of questions, and the count of wrong labels that remain."""
