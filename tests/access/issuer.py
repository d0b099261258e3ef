"""An OpenID Connect issuer on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE = "moorage"


class MockIssuer:
    def __init__(self):
        self.keys, self.fetches, self.is_down = {}, 0, False
        self.add_key("first")
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = json.dumps(issuer._document(self.path)).encode()
                self.send_response(503 if issuer.is_down else 200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/realm"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add_key(self, name, algorithm="ES256"):
        is_rsa = algorithm == "RS256"
        key = rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
        self.keys[name] = key, algorithm

    def claims(self, user, **more):
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": user, "exp": int(time.time()) + 3600, **more}
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, user, key="first", **more):
        private, algorithm = self.keys[key]
        signer = jwt.PyJWK(jwt.get_algorithm_by_name(algorithm).to_jwk(private, as_dict=True), algorithm)
        return jwt.encode(self.claims(user, **more), signer, algorithm, {"kid": key})

    def _document(self, path):
        if path == "/realm/.well-known/openid-configuration":
            return {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.fetches += 1
        return {
            "keys": [
                jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
                for name, (key, algorithm) in self.keys.items()
            ]
        }
