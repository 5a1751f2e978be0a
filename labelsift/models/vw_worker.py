"""A process that runs Vowpal Wabbit on each argument list that it is sent, until its input closes.

The wheel has no `vw` program, and its binding never releases the GIL. Running this file by its path
imports nothing of the caller's, so it behaves alike under any start method, in scripts and notebooks.
"""

import json
import signal
import sys

if __name__ == "__main__":
    from vowpalwabbit import Workspace

    if hasattr(signal, "SIGPIPE"):  # If the caller has been killed, end without a traceback.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for request in sys.stdin:
        try:
            Workspace(arg_list=json.loads(request)).finish()
            failure = None
        except RuntimeError as error:
            failure = str(error)
        sys.stdout.write(json.dumps(failure) + "\n")
        sys.stdout.flush()
