"""A stand-in for the Hub on loopback, with logins, permissions and failures on demand.

It speaks the plain and LFS upload protocols, not Xet. It validates files by `hub_rules`.
"""

import base64
import hashlib
import json
import re
import socket
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.support.hub_rules import problem_with

TOKENS = {"ann": "hf_annsOwnTokenForTests000", "bob": "hf_bobsOwnTokenForTests000"}
_LFS_FROM_BYTES = 10_000_000
_NEW_STATIC_SPACE = {
    "README.md": b"---\ntitle: Board\nemoji: x\nsdk: static\npinned: false\n---\n\nCheck out the "
    b"configuration reference at https://huggingface.co/docs/hub/spaces-config-reference\n",
    "index.html": b"<title>My static Space</title><h1>Welcome to your static Space!</h1>",
    "style.css": b"body { padding: 2rem; }",
}

_NAME = r"(?P<name>[^/]+/[^/]+)"
_API = rf"/api/(?P<kind>model|dataset|space)s/{_NAME}"
_WEB = rf"/(?:(?P<kind>dataset|space)s/)?{_NAME}"
_AT = r"(?P<revision>[^/]+)"
_ROUTES = {
    "create": "POST /api/repos/create",
    "validate": "POST /api/validate-yaml",
    "preupload": f"POST {_API}/preupload/{_AT}",
    "lfs_batch": rf"POST {_WEB}\.git/info/lfs/objects/batch",
    "lfs_put": r"PUT /lfs/(?P<oid>\w+)",
    "commit": f"POST {_API}/commit/{_AT}",
    "tag": f"POST {_API}/tag/{_AT}",
    "paths_info": f"POST {_API}/paths-info/{_AT}",
    "discussions": f"GET {_API}/discussions",
    "tree": f"GET {_API}/tree/{_AT}(?:/(?P<folder>.*))?",
    "info": f"GET {_API}(?:/revision/{_AT})?",
    "download": f"(?:GET|HEAD) {_WEB}/resolve/{_AT}/(?P<path>.+)",
}


class _Refusal(Exception):
    def __init__(self, status, code="", message="refused", **body):
        headers = {"X-Error-Code": code, "X-Error-Message": message}
        self.reply = status, {"error": message, **body}, headers


def _is_lfs(path, size):
    return path.endswith(".parquet") or size >= _LFS_FROM_BYTES


def _blob_id(content):
    return hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()


def _oid(path, content):
    return hashlib.sha256(content).hexdigest() if _is_lfs(path, len(content)) else _blob_id(content)


def _listing(files):
    folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
    yield from ({"type": "directory", "path": path, "oid": "0" * 40} for path in sorted(folders))
    for path, content in files.items():
        entry = {"type": "file", "path": path, "size": len(content), "oid": _blob_id(content)}
        if _is_lfs(path, len(content)):  # git holds only a pointer, so its id is of no use
            lfs = {"oid": _oid(path, content), "size": len(content), "pointerSize": 131}
            entry |= {"oid": _blob_id(json.dumps(lfs).encode()), "lfs": lfs}
        yield entry


@dataclass
class Repo:
    private: bool = False
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)
    pull_requests: dict = field(default_factory=dict)
    """The open ones: number to title and changed files."""
    protected: bool = False
    """A Space whose files are private, and whose page is public."""

    def __post_init__(self):
        self.write({})

    def files(self, revision="main"):
        return self.commits[self.refs.get(revision, revision)]

    def write(self, changes, ref="main"):
        """Commit on top of main. A change of None deletes the file."""
        merged = (self.files() if self.refs else {}) | changes
        sha = hashlib.sha1(repr([list(self.commits), changes]).encode()).hexdigest()
        self.commits[sha] = {path: each for path, each in merged.items() if each is not None}
        self.refs[ref] = sha
        return sha

    def merge(self, number):
        self.write(self.pull_requests.pop(number)[1])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _serve(self):
        hub, url = self.server, urlsplit(self.path)
        self.query = {key: values[0] for key, values in parse_qs(url.query).items()}
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.user = next((user for user, token in TOKENS.items() if token == self.token), None)
        hub.received.append(self.path.encode() + b" " + self.body)
        reply = 404, {"error": "no such route"}, {}
        for route, pattern in _ROUTES.items():
            if match := re.fullmatch(pattern, f"{self.command} {url.path}"):
                fault = hub.fault_for(route)
                if fault == "drop":
                    self.close_connection = True
                    return
                parts = {key: text and unquote(text) for key, text in match.groupdict().items()}
                try:
                    if isinstance(fault, tuple):
                        raise _Refusal(fault[0], message=fault[1])
                    if fault:
                        raise _Refusal(fault)
                    answer = getattr(self, route)(**parts)
                    reply = answer if isinstance(answer, tuple) else (200, answer, {})
                except _Refusal as refusal:
                    reply = refusal.reply
                break
        status, body, headers = reply
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = _serve

    def _repo(self, kind, name, revision=None):
        repo = self.server.repos.get((kind or "model", name))
        if repo is None or (repo.private and name.split("/")[0] != self.user):
            raise _Refusal(404 if self.user else 401, "RepoNotFound")
        sha = repo.refs.get(revision or "main", revision)
        if sha not in repo.commits:
            raise _Refusal(404, "RevisionNotFound")
        return repo, sha

    def _check_may_write(self, name):
        if self.user is None:
            raise _Refusal(401, message="Invalid credentials in Authorization header")
        if name.split("/")[0] != self.user and "create_pr" not in self.query:
            raise _Refusal(403)

    def _url(self, kind, name):
        return f"{self.server.url}/{'' if kind == 'model' else kind + 's/'}{name}"

    def create(self):
        request = json.loads(self.body)
        kind, name = request.get("type", "model"), f"{request['organization']}/{request['name']}"
        self._check_may_write(name)
        if (kind, name) in self.server.repos:
            raise _Refusal(409, url=self._url(kind, name))
        self.server.repos[kind, name] = Repo(private=request.get("visibility") == "private")
        if kind == "space":
            self.server.repos[kind, name].write(_NEW_STATIC_SPACE)
        return {"url": self._url(kind, name)}

    def validate(self):
        request = json.loads(self.body)
        if problem := problem_with(request["repoType"], "README.md", request["content"].encode()):
            raise _Refusal(400, errors=[{"message": problem}])
        return {}

    def preupload(self, kind, name, revision):
        repo, sha = self._repo(kind, name, revision)
        self._check_may_write(name)
        stored = repo.files(sha)
        return {
            "files": [
                {
                    "path": (path := file["path"]),
                    "uploadMode": "lfs" if _is_lfs(path, file["size"]) else "regular",
                    "shouldIgnore": False,
                    "oid": _oid(path, stored[path]) if path in stored else None,
                }
                for file in json.loads(self.body)["files"]
            ]
        }

    def lfs_batch(self, kind, name):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.server.lfs:
                each["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{each['oid']}"}}
        return {"objects": objects}

    def lfs_put(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise _Refusal(400)
        self.server.lfs[oid] = self.body
        return {}

    def commit(self, kind, name, revision):
        repo, parent = self._repo(kind, name, revision)
        self._check_may_write(name)
        header, *operations = map(json.loads, self.body.splitlines())
        is_pull_request = "create_pr" in self.query
        if header["value"].get("parentCommit", parent) != parent and not is_pull_request:
            raise _Refusal(412)
        changes = {}
        for operation in operations:
            value = operation["value"]
            content = self.server.lfs[value["oid"]] if operation["key"] == "lfsFile" else None
            if operation["key"] == "file":
                content = base64.b64decode(value["content"])
                self.server.received.append(content)
            if content is not None and (problem := problem_with(kind, value["path"], content)):
                raise _Refusal(400, message=problem)
            changes[value["path"]] = content
        ref, pull_request = revision, None
        if is_pull_request:
            number = 1 + sum(ref.startswith("refs/pr/") for ref in repo.refs)
            repo.pull_requests[number] = header["value"]["summary"], changes
            ref, pull_request = f"refs/pr/{number}", f"{self._url(kind, name)}/discussions/{number}"
        sha = repo.write(changes, ref)
        address = f"{self._url(kind, name)}/commit/{sha}"
        return {"commitOid": sha, "commitUrl": address, "pullRequestUrl": pull_request}

    def tag(self, kind, name, revision):
        repo, sha = self._repo(kind, name, revision)
        self._check_may_write(name)
        tag = json.loads(self.body)["tag"]
        if tag in repo.refs:
            raise _Refusal(409)
        repo.refs[tag] = sha
        return {}

    def discussions(self, kind, name):
        found = [
            {
                "num": number,
                "title": title,
                "status": "open",
                "isPullRequest": True,
                "createdAt": "2026-01-01T00:00:00.000Z",
                "repo": {"name": name, "type": kind},
            }
            for number, (title, _) in self._repo(kind, name)[0].pull_requests.items()
        ]
        return {"discussions": found, "start": 0, "count": len(found)}

    def info(self, kind, name, revision):
        repo, sha = self._repo(kind, name, revision)
        siblings = [{"rfilename": path} for path in repo.files(sha)]
        info = {"id": name, "sha": sha, "private": repo.private, "siblings": siblings}
        if kind == "space" and "expand=visibility" in self.path:
            plain = "private" if repo.private else "public"
            info["visibility"] = "protected" if repo.protected else plain
        return info

    def tree(self, kind, name, revision, folder):
        repo, sha = self._repo(kind, name, revision)
        start = f"{folder}/" if folder else ""
        is_recursive = self.query.get("recursive", "").lower() == "true"
        found = [
            entry
            for entry in _listing(repo.files(sha))
            if entry["path"].startswith(start)
            and (is_recursive or "/" not in entry["path"][len(start) :])
        ]
        if folder and not found:
            raise _Refusal(404, "EntryNotFound")
        return found

    def paths_info(self, kind, name, revision):
        repo, sha = self._repo(kind, name, revision)
        request = json.loads(self.body) if self.body[:1] == b"{" else parse_qs(self.body.decode())
        return [entry for entry in _listing(repo.files(sha)) if entry["path"] in request["paths"]]

    def download(self, kind, name, revision, path):
        repo, sha = self._repo(kind, name, revision)
        headers = {"X-Repo-Commit": sha}
        if (content := repo.files(sha).get(path)) is None:
            return 404, {}, headers | {"X-Error-Code": "EntryNotFound"}
        headers |= {"ETag": f'"{_oid(path, content)}"', "Accept-Ranges": "bytes"}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start = int(wanted[1])
            part = content[start : int(wanted[2] or len(content)) + 1]
            span = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
            return 206, part, headers | {"Content-Range": span}
        return 200, content, headers


class FakeHub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.lfs = {}
        self.received = []
        """Every request's path and body, and every file in a commit once decoded."""
        self.requests = Counter()
        self._faults = {}

    def dataset(self, name):
        return self.repos["dataset", name]

    def state(self):
        return {key: dict(repo.refs) for key, repo in self.repos.items()}, set(self.lfs)

    @contextmanager
    def failing(self, route, fault, after=0):
        """Once so many requests have passed, answer a route with a status, or "drop" the line.

        A status may be paired with a message. A fault that is a function is called instead, and
        the request goes on.
        """
        self._faults[route] = self.requests[route] + after, fault
        try:
            yield
        finally:
            del self._faults[route]

    def fault_for(self, route):
        self.requests[route] += 1
        passes, fault = self._faults.get(route, (0, None))
        if self.requests[route] <= passes:
            return None
        if callable(fault):
            fault()
            return None
        return fault


LOOPBACK_ONLY = """
import sys

def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise OSError(f"tests may reach only loopback, not {arguments[0]}")

sys.addaudithook(refuse_other_hosts)
"""
"""The first lines of a script that a test runs in another process."""


def client_environment(hub, home):
    """Return the variables that point another process at the hub."""
    return {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_OFFLINE": "0",
        "no_proxy": "*",
    }


def _point_clients_at(hub, home, patch):
    """The clients read their environment when first imported, so their settings are patched."""
    import datasets
    from huggingface_hub import HfFileSystem, constants, hf_api
    from huggingface_hub.utils import _http

    patch.setenv("no_proxy", "*")
    for name in ("HUGGING_FACE_HUB_TOKEN", "HF_OIDC_RESOURCE"):
        patch.delenv(name, raising=False)
    patch.setenv("HF_TOKEN", TOKENS["ann"])
    for name, value in {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN_PATH": str(home / "token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_OFFLINE": False,
    }.items():
        patch.setattr(constants, name, value)
    patch.setattr(hf_api.api, "endpoint", hub.url)
    for name, value in {
        "HF_ENDPOINT": hub.url,
        "HUB_DATASETS_URL": hub.url + "/datasets/{repo_id}/resolve/{revision}/{path}",
        "HF_HUB_OFFLINE": False,
        "USE_PARQUET_EXPORT": False,  # or it asks another host
    }.items():
        patch.setattr(datasets.config, name, value)
    patch.setattr(_http, "time", SimpleNamespace(sleep=lambda _: None, time=time.time))
    HfFileSystem.clear_instance_cache()


@contextmanager
def serving(home):
    """Yield a hub that the clients in this process use, as ann. No other host can be reached."""
    from huggingface_hub import close_session

    hub, strays, look_up = FakeHub(), [], socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            strays.append(host)
            raise socket.gaierror(f"tests may reach only loopback, not {host}")
        return look_up(host, *arguments, **options)

    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", loopback_only)
        _point_clients_at(hub, home, patch)
        close_session()
        try:
            yield hub
        finally:
            close_session()
            hub.shutdown()
            hub.server_close()
    assert not strays
