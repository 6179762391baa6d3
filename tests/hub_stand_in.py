"""As much of the Hub's HTTP interface as `huggingface_hub` needs to upload and to download."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

TOKEN = "hf_test_token"
OWNER = "owner"  # a free account
LICENCES = ("apache-2.0", "cc-by-4.0", "cc-by-sa-4.0", "mit", "unknown")


def hub_handler():
    class Hub(BaseHTTPRequestHandler):
        repos, blobs, commits, drop_commits = {}, {}, [], []

        def answer(self, body=b"", status=200, **headers):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in (headers | {"Content_Length": len(body)}).items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            match = re.fullmatch(
                r"(/api)?(?:/models|/spaces|/datasets)?/([^/]+/[^/]+)(?:/(resolve|tree|revision|commits)/[^/]+/?(.*))?",
                path,
            )
            if not match or match[2] not in self.repos:
                return self.answer({"error": "not found"}, 404, X_Error_Code="RepoNotFound")
            repo = self.repos[match[2]]
            files = repo["files"]
            sha = revision(files)
            if match[3] == "resolve" and match[4] in files:
                return self.answer(
                    files[match[4]], X_Repo_Commit=sha, ETag=f'"{hashlib.sha1(files[match[4]]).hexdigest()}"'
                )
            if match[4]:
                return self.answer({"error": "no such file"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
            if match[3] == "tree":
                return self.answer(
                    [
                        {"type": "file", "path": n, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                        for n, c in files.items()
                    ]
                )
            return self.answer(
                {
                    "id": match[2],
                    "sha": sha,
                    "private": repo["private"],
                    "siblings": [{"rfilename": name} for name in files],
                }
            )

        do_HEAD = do_GET

        def do_PUT(self):
            self.blobs[self.path.rpartition("/")[2]] = self.rfile.read(int(self.headers["Content-Length"]))
            self.answer()

        def do_POST(self):
            body, host = self.rfile.read(int(self.headers["Content-Length"])), f"http://{self.headers['Host']}"
            if self.path == "/api/validate-yaml":
                licence = re.search("^license: (.*)", json.loads(body)["content"], re.MULTILINE)
                if licence and licence[1] not in LICENCES:
                    return self.answer({"errors": [{"message": f'"license" must be one of {LICENCES}'}]}, 400)
                return self.answer({"errors": [], "warnings": []})
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return self.answer({"error": "Invalid credentials"}, 401)
            if self.path == "/api/repos/create":
                request = json.loads(body)
                if request["organization"] != OWNER:
                    return self.answer({"error": "No rights"}, 403)
                if request.get("sdk") == "gradio" and request.get("hardware") != "zero-a10g":
                    return self.answer({"error": "Gradio Spaces require a paid plan"}, 402)
                name = f"{OWNER}/{request['name']}"
                status = 409 if name in self.repos else 200
                self.repos.setdefault(
                    name,
                    {"files": {}, "private": bool(request.get("private")) or request.get("visibility") == "private"},
                )
                return self.answer({"url": f"{host}/{'spaces/' * (request.get('type') == 'space')}{name}"}, status)
            if self.path.endswith("/hardware"):
                return self.answer({"stage": "BUILDING", "hardware": {"requested": json.loads(body)["flavor"]}})
            if "/preupload/" in self.path:
                files = json.loads(body)["files"]
                mode = {True: "lfs", False: "regular"}
                return self.answer(
                    {
                        "files": [
                            {"path": f["path"], "uploadMode": mode[f["size"] > 100_000], "shouldIgnore": False}
                            for f in files
                        ]
                    }
                )
            if self.path.endswith("/objects/batch"):
                return self.answer(
                    {
                        "objects": [
                            o | {"actions": {"upload": {"href": f"{host}/lfs/{o['oid']}"}}}
                            for o in json.loads(body)["objects"]
                        ]
                    }
                )
            if self.drop_commits:
                return self.connection.close()
            return self.commit("/".join(self.path.split("/")[3:5]), map(json.loads, body.splitlines()), host)

        def commit(self, name, operations, host):
            files = self.repos[name]["files"]
            for operation in operations:
                kind, value = operation["key"], operation["value"]
                if kind == "deletedFile":
                    del files[value["path"]]
                elif kind != "header":
                    files[value["path"]] = (
                        self.blobs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                    )
            self.commits.append(name)
            self.answer({"commitUrl": f"{host}/{name}/commit/{revision(files)}", "commitOid": revision(files)})

    return Hub


def revision(files):
    return hashlib.sha1(b"".join(content for _, content in sorted(files.items()))).hexdigest()
