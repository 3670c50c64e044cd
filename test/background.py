"""Work that goes on in another thread while a test does something else."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def repeating(action):
    """Call `action` over and over, at least once, until the block ends. Its error is raised."""
    done = threading.Event()

    def repeat():
        action()
        while not done.is_set():
            action()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        future.result()
