"""As much of the Hub as pushing and loading need, on the loopback address."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)


class LoopbackHub:
    def __init__(self):
        self.repos = {}
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.hub = self
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, content, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        if match := re.fullmatch("/([^/]+/[^/]+)/resolve/[^/]+/(.+)", self.path):
            return self.send_file(self.server.hub.repos.get(match[1]), match[2])
        if "/tree/" in self.path:
            return self.reply(404, {}, **{"X-Error-Code": "EntryNotFound"})
        name = self.path.removeprefix("/api/models/").partition("?")[0]
        if repo := self.server.hub.repos.get(name):
            return self.reply(200, {"id": name, "private": repo.private})
        return self.reply(404, {"error": "Repository not found"}, **{"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def send_file(self, repo, name):
        if repo is None or name not in repo.files:
            return self.reply(404, {}, **{"X-Error-Code": "EntryNotFound" if repo else "RepoNotFound"})
        commit = hashlib.sha1(b"".join(repo.files.values())).hexdigest()
        etag = hashlib.sha1(repo.files[name]).hexdigest()
        return self.reply(200, repo.files[name], **{"X-Repo-Commit": commit, "ETag": f'"{etag}"'})

    def do_POST(self):
        hub, body = self.server.hub, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request.get('organization') or 'user'}/{request['name']}"
            status = 409 if name in hub.repos else 200
            hub.repos.setdefault(name, Repo(bool(request.get("private")) or request.get("visibility") == "private"))
            return self.reply(status, {"url": f"{hub.url}/{name}"})
        if "/preupload/" in self.path:
            files = [
                {"path": file["path"], "uploadMode": "regular", "shouldIgnore": False}
                for file in json.loads(body)["files"]
            ]
            return self.reply(200, {"files": files})
        if match := re.fullmatch("/api/models/(.+)/commit/main", self.path):
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            hub.repos[match[1]].files |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            return self.reply(200, {"commitUrl": f"{hub.url}/{match[1]}/commit/{'0' * 40}", "commitOid": "0" * 40})
        return self.reply(200, {})
