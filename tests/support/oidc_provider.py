"""A strict OpenID Connect provider on loopback. Posting a person's `sub` to its authorization URL signs them in."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "console", "client-secret"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


class OidcProvider(ThreadingHTTPServer):
    def __init__(self, people):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.people = f"http://127.0.0.1:{self.server_port}", people
        # For a test to change: what it signs with, claims that replace an ID token's own, and whether it answers.
        self.key, self.overrides, self.is_down = new_key(), {}, False
        self._published, self._codes, self._subjects = self.key.as_dict(private=False), {}, {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, fields, credentials):
        if self.is_down:
            return 503, {}
        if path == "/authorize":
            self._codes[code := secrets.token_hex(8)] = fields
            result = {"code": code} if "sub" in fields else {"error": "access_denied"}
            return 303, {"to": f"{fields['redirect_uri']}?{urlencode(result | {'state': fields['state']})}"}
        if path == "/token":
            return self._token(fields, credentials)
        if path == "/userinfo":
            return 200, {"sub": (sub := self._subjects[credentials])} | self.people[sub]
        if path == "/keys":
            return 200, {"keys": [self._published]}
        endpoints = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        urls = {name: f"{self.url}/{own}" for name, own in (endpoints | {"userinfo_endpoint": "userinfo"}).items()}
        return 200, urls | {"issuer": self.url, "id_token_signing_alg_values_supported": ["ES256"]}

    def _token(self, fields, credentials):
        if base64.b64decode(credentials).decode() != f"{CLIENT_ID}:{CLIENT_SECRET}":
            return 401, {"error": "invalid_client"}
        asked, digest = self._codes.pop(fields.get("code"), {}), hashlib.sha256(fields["code_verifier"].encode())
        challenge = base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
        proof = {"code_challenge": challenge, "code_challenge_method": "S256", "redirect_uri": fields["redirect_uri"]}
        if not proof.items() <= asked.items():
            return 400, {"error": "invalid_grant"}
        self._subjects[access := secrets.token_hex(8)], now = asked["sub"], int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60, "nonce": asked["nonce"]}
        claims |= {"sub": asked["sub"]} | self.people[asked["sub"]] | self.overrides
        given = {name: value for name, value in claims.items() if value is not None}
        signed = jwt.encode({"alg": "ES256", "kid": "only"}, given, self.key)
        return 200, {"token_type": "Bearer", "access_token": access, "id_token": signed}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        credentials = self.headers.get("Authorization", "").partition(" ")[2]
        status, answer = self.server.answer(path, dict(parse_qsl(f"{query}&{form}")), credentials)
        self.send_response(status)
        self.send_header(*(("Location", answer["to"]) if status == 303 else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
