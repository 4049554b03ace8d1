"""An OpenID Connect provider on loopback, which signs in whoever `claims` describes."""

import base64
import hashlib
import secrets
import time
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import RedirectResponse

CLIENT_ID, CLIENT_SECRET = "constal", "the client's secret"


class Provider:
    def __init__(self):
        self.url, self.claims, self.token_claims = "", {}, {}
        self._key, self._challenges = ec.generate_private_key(ec.SECP256R1()), {}
        self.app = FastAPI()
        self.app.get("/.well-known/openid-configuration")(self._configuration)
        self.app.get("/authorize")(self._authorize)
        self.app.post("/token")(self._token)
        self.app.get("/userinfo")(lambda: self.claims)

    def _configuration(self):
        endpoints = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
        addresses = {f"{name}_endpoint": f"{self.url}/{path}" for name, path in endpoints.items()}
        return addresses | {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}

    def _authorize(self, redirect_uri: str, state: str, code_challenge: str):
        code = secrets.token_hex(8)
        self._challenges[code] = code_challenge
        return RedirectResponse(f"{redirect_uri}?{urlencode({'code': code, 'state': state})}")

    async def _token(self, request: Request):
        form = await request.form()
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if form["client_secret"] != CLIENT_SECRET or self._challenges.pop(form["code"], None) != proof.decode():
            raise HTTPException(400)
        claims = {"iss": self.url, "aud": CLIENT_ID, "exp": time.time() + 60} | self.claims | self.token_claims
        return {"access_token": "opaque", "token_type": "Bearer", "id_token": jwt.encode(claims, self._key, "ES256")}
