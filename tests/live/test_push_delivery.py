"""`push` and a server that is away, slow, strict or asks for credentials."""
import base64
import os
from email.utils import formatdate
from pathlib import Path

import pytest

from support.harness import TIMEOUT, need_program, run, spawn, synthtrace, wait_until, workload
from support.push import Push, push
from support.store import CLOSE, HANG, Store, pyroscope_failure

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]

TOKEN = "glc_Zm9v/YmFyLXNlY3JldC10b2tlbg=="
ONE_PROFILE = ["--interval", 1000, "--label", "service_name=app"]


def burn(milliseconds=100):
    return "--", workload("busy"), milliseconds


def endless():
    """The options that trace a program which is busy until the test ends."""
    return "-p", spawn("nice", workload("busy"), TIMEOUT * 1000).pid


def in_turn(*answers):
    """These answers to the first requests, and then the store's own."""
    left = list(answers)
    return lambda request: left.pop(0) if left else None


def test_what_was_refused_for_now_is_sent_again():
    with Store(in_turn((503, b"starting"), (429, b"slow down"))) as store:
        done = push(store, *burn(300))
    assert done.delivered == done.stats["samples"] and done.stats["retries"] == 2
    assert done.stderr.count("could not be delivered yet") == 1 and "takes profiles" in done.stderr


@pytest.mark.parametrize("cause, sent_again", [
    ("unknown: rpc error: code = Unavailable desc = service is unavailable", True),
    ("unknown: at least 1 live replicas required, could only find 0", True),
    ("invalid_argument: profile with labels '{}' is outside of ingestion window", False),
    ("invalid_argument: rpc error: code = InvalidArgument desc = unavailable", False)])
def test_a_422_is_final_only_if_it_blames_the_request(cause, sent_again):
    with Store(in_turn(pyroscope_failure(cause))) as store:
        done = push(store, *ONE_PROFILE, *burn(), status=int(not sent_again))
    assert (done.delivered if sent_again else done.dropped) == done.stats["samples"]


def test_a_web_page_is_no_delivery():
    with Store(only_parca=True) as store:
        done = push(store, *burn(), status=1)
        assert done.dropped == done.stats["samples"] and "--store parca" in done.stderr
        assert not push(store, "--store", "parca", *burn()).dropped


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(as_date):
    def answer(request):
        if len(store.requests) == 1:
            when = formatdate(int(request.time) + 2, usegmt=True) if as_date else 1
            return 429, b"", ("Retry-After", when)

    with Store(answer) as store:
        push(store, *ONE_PROFILE, *burn())
    first, second = store.requests
    assert second.body == first.body and second.time > first.time + 0.95


def test_a_series_that_is_always_put_off_blocks_no_other():
    def answer(request):
        return (429, b"series limit") if request.body == store.requests[0].body else None

    with Store(answer) as store:
        running = Push(store.url, *endless())
        wait_until(lambda: len(store.profiles) > 2)
        store.answer = in_turn()
        running.stop()


def test_profiles_wait_for_a_server_that_starts_late():
    with Store(listening=False) as store:
        running = Push(store.url, "--finish-timeout", TIMEOUT, "--timeout", TIMEOUT, *endless())
        wait_until(lambda: "could not be delivered yet" in running.stderr)
        store.listen()
        wait_until(lambda: store.profiles)
        running.stop()
    assert store.samples == running.stats["samples"]


def test_without_a_server_the_queue_is_bounded_and_sigterm_ends_the_run():
    with Store(listening=False) as store:
        running = Push(store.url, "--queue-size", "2K", *endless())
        wait_until(lambda: "the queue is full" in running.stderr)
        running.stop()
    assert running.dropped == running.stats["samples"] and "were dropped" in running.stderr


@pytest.mark.parametrize("silence", [HANG, CLOSE])
def test_a_request_without_an_answer_is_in_doubt_and_is_not_sent_again(silence):
    """It is the second, since libcurl itself would repeat one on a connection that it reused."""
    def answer(request):
        store.ingest(request)
        return silence if len(store.requests) == 2 else (200, b"")

    with Store(answer) as store:
        running = Push(store.url, "--timeout", 1, "--finish-timeout", TIMEOUT, *endless())
        wait_until(lambda: "got no answer" in running.stderr and len(store.profiles) > 3)
        running.stop()
        wait_until(lambda: store.samples >= running.stats["samples"])
    assert store.samples == running.stats["samples"] and not store.refusals
    assert running.doubtful >= store.profiles[1].samples


def test_a_server_that_hangs_gets_a_bounded_number_of_requests_and_costs_no_sample():
    with Store(lambda request: HANG) as store:
        running = Push(store.url, "--timeout", TIMEOUT, "--finish-timeout", TIMEOUT, *endless())
        wait_until(lambda: len(store.requests) == 16)
        store.answer = in_turn()
        store.stopped.set()
        running.stop()
    assert running.doubtful and running.stats["lost_samples"] == running.stats["skipped_samples"]


@pytest.mark.parametrize("by_status", [False, True])
def test_a_profile_that_is_too_large_for_the_server_is_split(by_status):
    with Store(in_turn((413, b""))) if by_status else Store(stacks_max=2) as store:
        done = push(store, *ONE_PROFILE, "--call-graph", "none", "--", workload("busy"), 50,
                    "start", "join", workload("libbusy.so"))
    assert len(store.requests) > len(store.profiles) > 1 and done.delivered == done.stats["samples"]


def test_a_final_refusal_is_quoted_without_escape_bytes_or_the_secret():
    Path("token").write_text(TOKEN)
    echo = f"\x1b[2Jno such tenant; {TOKEN}, {TOKEN[:20]}..., {TOKEN.replace('/', '%2F')}\n"
    with Store(lambda request: (401, echo.encode())) as store:
        done = push(store, "--token-file", "token", *burn(300), status=1)
    assert done.dropped == done.stats["samples"] and not done.stats["retries"]
    assert done.stderr.count(r"HTTP 401: \x1b[2Jno such tenant; ****") == 1
    assert not any(TOKEN[at:at + 8] in done.stderr for at in range(len(TOKEN) - 7))


def test_a_redirect_is_not_followed():
    Path("token").write_text(TOKEN)
    with Store() as other, Store(lambda request: (307, b"", ("Location", other.url))) as store:
        done = push(store, "--token-file", "token", *burn(), status=1)
    assert not other.requests and f"does not follow, to {other.url}" in done.stderr


def test_a_rotated_token_is_picked_up_however_it_was_saved():
    Path("token").write_text("first\n")
    with Store() as store:
        running = Push(store.url, "--token-file", "token", *endless())
        wait_until(lambda: store.requests)
        os.remove("token")
        count = len(store.requests)
        wait_until(lambda: len(store.requests) > count + 1)
        Path("new").write_bytes(b"\xef\xbb\xbfsecond \r\n\r\n")
        os.rename("new", "token")
        wait_until(lambda: store.requests[-1].headers["Authorization"] == "Bearer second")
        running.stop()
    assert {one.headers["Authorization"] for one in store.requests} == {
        "Bearer first", "Bearer second"}


@pytest.mark.parametrize("content, token", [
    (f"Bearer {TOKEN}\n", TOKEN), (f"authorization: bearer\t{TOKEN}\r\n", TOKEN),
    (f'"{TOKEN}"\n', TOKEN), ("Bearer.123", "Bearer.123")])
def test_a_token_is_sent_without_what_was_copied_with_it(content, token):
    Path("token").write_text(content)
    with Store() as store:
        push(store, "--token-file", "token", *burn(50))
    assert store.requests[0].headers["Authorization"] == f"Bearer {token}"


def test_a_password_may_come_from_a_pipe_and_is_masked_in_base64_too():
    read, write = os.pipe()
    os.write(write, "pä ss:word\n".encode())
    os.close(write)
    with Store(lambda request: (403, request.headers["Authorization"].encode())) as store:
        done = push(store, "--username", "12345", "--password-file", "/dev/stdin", *burn(),
                    stdin=read, status=1)
    os.close(read)
    encoded = base64.b64encode("12345:pä ss:word".encode()).decode()
    assert store.requests[0].headers["Authorization"] == f"Basic {encoded}"
    assert f"Basic {'*' * len(encoded)}\n" in done.stderr


@pytest.mark.parametrize("content, message", [
    (None, "No such file"), (b" \n", "is empty"), (b"Bearer \n", "is empty"),
    (b"hunter2\nX: y\n", "several lines"),
    ("hunter2".encode("utf-16"), "UTF-16"), (b"hunter2" * 3000, "larger than")],
    ids=["missing", "empty", "only-bearer", "lines", "utf-16", "large"])
def test_a_bad_token_file_is_refused_at_the_start(content, message):
    if content:
        Path("token").write_bytes(content)
    with Store() as store:
        result = synthtrace("push", store.url, "--token-file", "token", *burn(), status=1)
    assert message in result.stderr and "hunter2" not in result.stderr


@pytest.fixture
def certificate():
    run(need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
        "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=store", "-addext",
        "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem")
    return "ca.pem", "key.pem"


def test_a_connection_that_has_gone_silent_is_left_for_a_new_one(certificate):
    def answer(request):
        first = store.requests[0]
        return HANG if request.port == first.port and request is not first else None

    with Store(answer, certificate=certificate) as store:
        running = Push(store.url, "--ca-file", "ca.pem", "--timeout", 1, *endless())
        wait_until(lambda: "got no answer" in running.stderr)
        count = len(store.profiles)
        wait_until(lambda: len(store.profiles) > count + 1)
        running.stop()
    assert sum(one.port == store.requests[0].port for one in store.requests) <= 2


def test_a_certificate_is_verified_against_the_given_authority(certificate):
    with Store(certificate=certificate) as store:
        running = Push(store.url, *endless())
        wait_until(lambda: "certificate" in running.stderr)
        running.process.kill()
        assert not store.requests
        assert push(store, "--ca-file", "ca.pem", *burn()).delivered


def test_the_proxy_of_the_environment_is_used():
    with Store() as proxy, Store() as store:
        Push(store.url, "--finish-timeout", TIMEOUT, *burn(),
             env={**os.environ, "http_proxy": proxy.url}).wait()
    assert proxy.requests[0].path.startswith(store.url) and not store.requests
