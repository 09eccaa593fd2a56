"""An OpenID provider on loopback, which signs in whoever asks with the claims that it is given."""

import threading
import time
from contextlib import contextmanager

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from flask import Flask, redirect, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server

CLIENT, SECRET = "ground", "s"


@contextmanager
def provider(claims, signer=None, user_info=None):
    """Yields its issuer. A `signer` is a key to sign with that it does not publish."""
    app, key, asked = Flask(__name__), RSAKey.generate_key(auto_kid=True), {}

    @app.get("/.well-known/openid-configuration")
    def discovery():
        paths = {"authorization_endpoint": "ask", "token_endpoint": "token", "jwks_uri": "keys"}
        paths |= {"userinfo_endpoint": "me"} if user_info else {}
        return {"issuer": issuer} | {name: f"{issuer}/{path}" for name, path in paths.items()}

    @app.get("/keys")
    def keys():
        return KeySet([key]).as_dict(private=False)

    @app.get("/me")
    def me():
        assert request.authorization.token == "a"
        return user_info

    @app.get("/ask")
    def ask():
        asked["c"] = given = request.args
        return redirect(f"{given['redirect_uri']}?code=c&state={given['state']}")

    @app.post("/token")
    def token():
        given, client = asked.pop(request.form["code"]), request.authorization
        assert (client.username, client.password) == (CLIENT, SECRET)
        assert create_s256_code_challenge(request.form["code_verifier"]) == given["code_challenge"]
        usual = {"iss": issuer, "aud": CLIENT, "nonce": given["nonce"], "exp": time.time() + 600}
        signed = jwt.encode({"alg": "RS256", "kid": key.kid}, usual | claims, signer or key)
        return {"access_token": "a", "token_type": "Bearer", "id_token": signed}

    server = make_server("127.0.0.1", 0, app)
    issuer = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield issuer
    finally:
        server.shutdown()
