"""Waits ten minutes in each of many ways, and fails unless each takes just that long."""

import asyncio
import ctypes
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable

LONG = 600


def alarm() -> None:
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.alarm(LONG)
    signal.pause()


def sleep_through_signals() -> None:
    signal.setitimer(signal.ITIMER_REAL, 7, 7)
    time.sleep(LONG)
    signal.setitimer(signal.ITIMER_REAL, 0)


def sleep_while_a_child_ends() -> None:
    with subprocess.Popen(["sleep", "100"]):
        assert select.poll().poll(LONG * 1000) == []


def timer_descriptor() -> None:
    libc = ctypes.CDLL(None)
    timer = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
    assert libc.timerfd_settime(timer, 0, struct.pack("4q", 0, 0, LONG, 0), None) == 0
    select.select([timer], [], [])


def socket_limit() -> None:
    ours, _theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("2q", LONG, 0))
    try:
        ours.recv(1)
    except BlockingIOError:
        return


def woken_by_a_thread() -> None:
    ours, theirs = socket.socketpair()
    threading.Timer(LONG, theirs.send, [b"!"]).start()
    assert select.select([ours], [], [], 2 * LONG)[0] == [ours]


def nothing_to_select() -> None:
    ours, _theirs = socket.socketpair()
    assert select.select([ours], [], [], LONG) == ([], [], [])


WAYS: list[Callable[[], object]] = [
    lambda: time.sleep(LONG),
    lambda: threading.Event().wait(LONG),
    lambda: asyncio.run(asyncio.sleep(LONG)),
    lambda: subprocess.run(["timeout", str(LONG), "sleep", "9999"], check=False),
    lambda: subprocess.run(["node", "-e", f"setTimeout(() => 0, {LONG}e3)"], check=True),
    alarm,
    sleep_through_signals,
    sleep_while_a_child_ends,
    timer_descriptor,
    socket_limit,
    woken_by_a_thread,
    nothing_to_select,
]

for position, way in enumerate(WAYS):
    before = time.monotonic(), time.time()
    way()
    for took in time.monotonic() - before[0], time.time() - before[1]:
        assert LONG - 0.01 < took < LONG + 1, f"way {position} took {took} s"
open("done", "w").close()
