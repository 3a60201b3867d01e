"""The generator's own refusals."""

import os

from support.hosted import tool

THREADED = """
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void *idle(void *unused) { sleep(60); return unused; }

int main(void)
{
    pthread_t thread;

    signal(SIGPIPE, SIG_IGN);
    pthread_create(&thread, NULL, idle, NULL);
    for (volatile int i = 0; i < 100000; i++)
        ;
    return pthread_join(thread, NULL);
}
"""


def test_a_refused_program_is_stopped(synth, tmp_path):
    tool(f"qemu-{os.uname().machine}", "--version")
    tool("gcc", "-pthread", "-xc", "-", "-o", tmp_path / "threaded", input=THREADED)
    # A QEMU that lived on would hold the pipes of the output open.
    result = synth("record", "-o", tmp_path / "run", "--symfs", tmp_path / "symfs", "--",
                   tmp_path / "threaded", status=1, timeout=30)
    assert "cannot record threads" in result.stderr
