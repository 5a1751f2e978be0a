import gc
import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from labelsift.base.arrays import read_array


def test_threads_read_arrays_at_once_while_garbage_collection_switches_between_them():
    np.save(file := io.BytesIO(), np.arange(3))

    def read_at_depth(depth):
        if depth:
            return read_at_depth(depth - 1)
        return [read_array(io.BytesIO(file.getvalue())).sum() for _ in range(500)]

    def let_another_thread_run(phase, info):
        time.sleep(0.0001)

    thresholds = gc.get_threshold()
    gc.callbacks.append(let_another_thread_run)
    gc.set_threshold(5, 10**6)
    try:
        with ThreadPoolExecutor(3) as threads:
            sums = list(threads.map(read_at_depth, range(3)))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(let_another_thread_run)
    assert sums == [[3] * 500] * 3
