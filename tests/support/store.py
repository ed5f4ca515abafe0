"""
A stand-in for Pyroscope and Parca on a loopback port. It refuses what their validation code
refuses, with their statuses and default limits, and keeps what it takes.
"""
import base64
import gzip
import json
import re
import ssl
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

HANG, CLOSE = "hang", "close"
PARCA_PAGE = b"<!doctype html><html><head><title>Parca</title></head><body></body></html>"


class Refusal(Exception):
    pass


def require(condition, message, status=422):
    if not condition:
        raise Refusal(status, message)


def pyroscope_failure(cause, status=422):
    """What /ingest answers when its distributor fails, for a bad profile or a cause of its own."""
    message = f"pushing IngestInput-pprof failed push series with index 0 and id  failed: {cause}"
    return status, json.dumps({"code": "unknown", "message": message}).encode()


def varints(data):
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def fields(message):
    """The values of a protocol buffer, by field number."""
    found, data = defaultdict(list), iter(message)
    numbers = varints(data)
    for key in numbers:
        value = next(numbers)
        found[key >> 3].append(bytes(next(data) for _ in range(value)) if key & 7 else value)
    return found


def last(message, field):
    return (message[field] or [0])[-1]


class Profile:
    """`stacks` has the samples of each stack, which is a tuple of names with the root first."""

    def __init__(self, packed, labels):
        self.packed, self.labels, self.service = packed, labels, labels["service_name"]
        plain = gzip.decompress(packed)
        top = fields(plain)
        strings = [text.decode() for text in top[6]]
        types, samples, mappings, locations, functions, period_types = (
            list(map(fields, top[field])) for field in (1, 2, 3, 4, 5, 11))
        self.size, self.time, self.duration, self.period = \
            len(plain), last(top, 9), last(top, 10), last(top, 12)
        self.types = [(strings[last(one, 1)], strings[last(one, 2)])
                      for one in types + period_types]
        require(strings[0] == "", "first item in string table is expected to be empty")
        require(types and period_types and self.time and self.period
                and (self.duration or self.types[0][0] == "inuse_space"),
                "no sample type, period or time")
        require(not any("-" in name for name, _ in self.types), "sample type contains -")
        for table in mappings, locations, functions:
            require([last(one, 1) for one in table] == list(range(1, len(table) + 1)),
                    "id is not sequential")
        require(not any(sample[3] for sample in samples), "sample labels would make more series")
        files = [strings[last(mappings[last(one, 2) - 1], 5)] for one in locations]
        names = [strings[last(functions[last(fields(one[4][0]), 1) - 1], 2)] for one in locations]
        self.files = dict(zip(names, files))
        self.stacks, self.nanoseconds, self.stack_count = Counter(), 0, len(samples)
        for sample in samples:
            count, *nanoseconds = varints(sample[2][0])  # for the heap, only bytes
            self.stacks[tuple(names[id - 1] for id in varints(sample[1][0]))[::-1]] += count
            self.nanoseconds += sum(nanoseconds)
        self.samples = sum(self.stacks.values())


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    time: float
    port: int  # the client's, which tells its connections apart


def pyroscope_labels(name):
    application, _, rest = name.partition("{")
    require(re.fullmatch(r"[\w./-]+", application.strip(), re.A), "invalid service name", 400)
    labels = {"service_name": application.strip()}
    for key, value in re.findall(r"([^=}]*)=([^,}]*)[,}]", rest):
        require(re.fullmatch(r"[\w.]+", key.strip(), re.A), "invalid label name", 400)
        labels[key.strip()] = value.strip()
    require(labels["service_name"], "service name is not provided")
    require(len(labels) + 3 <= 30, "too many label names")
    require(all(len(value.encode()) <= 2048 for value in labels.values()), "label value too long")
    return labels


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        store = self.server
        request = Request(self.path, dict(self.headers),
                          self.rfile.read(int(self.headers["Content-Length"])), time.time(),
                          self.client_address[1])
        with store.lock:
            store.requests.append(request)
            answer = store.answer(request) or store.ingest(request)
        if answer == HANG:
            store.stopped.wait()
        if answer in (HANG, CLOSE):
            self.close_connection = True
            return
        status, text, *headers = answer
        self.send_response(status)
        for header in ("Content-Length", len(text)), *headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Store(ThreadingHTTPServer):
    """
    answer(request) may return HANG, CLOSE or (status, body, *headers), in place of the store's own
    answer. With listening=False, the port refuses connections until listen().
    """
    request_queue_size = 64

    def __init__(self, answer=lambda request: None, prefix="", certificate=None, listening=True,
                 stacks_max=16000, only_parca=False):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.answer, self.prefix, self.certificate = answer, prefix, certificate
        self.stacks_max, self.only_parca = stacks_max, only_parca
        self.requests, self.profiles, self.refusals = [], [], []
        self.lock, self.stopped, self.thread = threading.Lock(), threading.Event(), None
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        if listening:
            self.listen()

    def listen(self):
        self.server_activate()
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.certificate)
            # As both stores offer. A client that takes HTTP/2 is not understood here.
            context.set_alpn_protocols(["h2", "http/1.1"])
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.thread = threading.Thread(target=self.serve_forever, args=[0.05], daemon=True)
        self.thread.start()

    def __exit__(self, *_):
        self.stopped.set()
        if self.thread:
            self.shutdown()
        self.server_close()

    def from_pyroscope_client(self, request):
        query = {key: value for key, (value,) in
                 parse_qs(urlsplit(request.path).query, errors="strict").items()}
        require(query["format"] == "pprof" and int(query["from"]) < int(query["until"]), "query")
        profile = Profile(request.body, pyroscope_labels(query["name"]))
        require(profile.size <= 2 << 20, "push rate limit exceeded", 429)
        require(-3600 < profile.time / 1e9 - time.time() < 600, "outside of ingestion window")
        require(profile.stack_count <= self.stacks_max,
                "the profile exceeds the samples count limit")
        # Pyroscope takes these two, and then loses frames or the whole profile.
        require(max(map(len, profile.stacks)) <= 1000, "a stack would be truncated")
        require(not any((old.labels, old.types, old.time // 10**6)
                        == (profile.labels, profile.types, profile.time // 10**6)
                        for old in self.profiles), "the profile would be skipped as a duplicate")
        return profile

    def from_parca_client(self, request):
        series, = json.loads(request.body)["series"]
        labels = {label["name"]: label["value"] for label in series["labels"]["labels"]}
        require(len(labels) == len(series["labels"]["labels"]), "duplicate label name", 400)
        require(all(re.fullmatch(r"[a-zA-Z_]\w*", name, re.A) for name in labels),
                "invalid label name", 400)
        name, (sample,) = labels.pop("__name__", None), series["samples"]
        profile = Profile(base64.b64decode(sample["rawProfile"], validate=True), labels)
        require(name == ("memory" if profile.types[0][1] == "bytes" else "process_cpu"),
                "unknown __name__", 400)
        return profile

    def ingest(self, request):
        reader = {self.prefix + "/ingest": self.from_pyroscope_client,
                  self.prefix + "/api/profiles/writeraw": self.from_parca_client,
                  }.get(urlsplit(request.path).path)
        if self.only_parca and reader != self.from_parca_client:
            return 200, PARCA_PAGE, ("Content-Type", "text/html; charset=utf-8")
        try:
            require(reader, "404 page not found", 404)
            require(len(request.body) <= 256 << 20, "request body too large", 413)
            self.profiles.append(reader(request))
            return 200, b"{}" if reader == self.from_parca_client else b""
        except Refusal as refusal:
            self.refusals.append(refusal.args)
            status, message = refusal.args
            code = {422: "invalid_argument", 429: "resource_exhausted"}.get(status)
            if code and reader == self.from_pyroscope_client:
                return pyroscope_failure(f"{code}: {message}", status)
            return status, json.dumps({"message": message}).encode()

    @property
    def samples(self):
        return sum(profile.samples for profile in self.profiles)

    def stacks(self, service=None):
        return sum((profile.stacks for profile in self.profiles
                    if service in (None, profile.service)), Counter())
