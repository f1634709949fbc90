import contextlib
import socket
import time

import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=90, longest_pause=0.03):
    """Return the condition's first true value. The limit only ends a hang; it measures nothing.

    A condition that is costly to ask, and that stays true once it is, can be asked less and less often.
    """
    deadline, pause = time.monotonic() + seconds, 0.03
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(pause)
        pause = min(1.5 * pause, longest_pause)
    raise TimeoutError(f"the condition at line {condition.__code__.co_firstlineno} never held")
