"""OpenID Connect's authorization code flow, with PKCE."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from ground.catalog.auth.identities import TIMEOUT_SECONDS, Identity
from ground.model.errors import NotFound, Unauthenticated, Unavailable, needs_extra
from ground.model.settings import Settings, resolve_secret

ALGORITHMS = ("RS256", "ES256", "PS256")
LEEWAY_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Oidc:
    """[oidc]. `client_secret` is env:NAME or file:PATH.

    A `browser_secret` is held by one browser, and ties the provider's answer to that browser.
    """

    issuer: str = ""
    client_id: str = ""
    client_secret: str = ""
    redirect_url: str | None = None
    scope: str = "openid profile email"
    name_claim: str = "email"
    groups_claim: str = "groups"

    @staticmethod
    def of(settings: Settings) -> "Oidc":
        return settings.section("oidc", Oidc)

    def authorization_url(self, browser_secret: str, callback_url: str) -> str:
        """The provider's sign-in URL, from which the browser returns to `callback_url`."""
        with self._client(callback_url) as (client, provider):
            url, _ = client.create_authorization_url(
                provider["authorization_endpoint"],
                state=_derive_token("state", browser_secret),
                nonce=_derive_token("nonce", browser_secret),
                code_verifier=_derive_token("verifier", browser_secret),
            )
        return str(url)

    def identify(self, browser_secret: str, callback_url: str, code: str, state: str) -> Identity:
        """Raises Unauthenticated, or Unavailable if the provider cannot be asked."""
        if not code or state != _derive_token("state", browser_secret):
            raise Unauthenticated("That sign-in was refused, or began in another browser.")
        with self._client(callback_url) as (client, provider):
            verifier = _derive_token("verifier", browser_secret)
            tokens = client.fetch_token(
                provider["token_endpoint"], code=code, code_verifier=verifier
            )
            keys = client.request("GET", provider["jwks_uri"], withhold_token=True).json()
            claims = self._verified_claims(
                tokens["id_token"], keys, _derive_token("nonce", browser_secret)
            )
            wanted = {self.name_claim, self.groups_claim, "email"}
            if not wanted <= claims.keys() and (url := provider.get("userinfo_endpoint")):
                claims = _with_user_info(claims, client.get(url))
        if not self._lists_all_groups(claims):
            raise Unauthenticated(
                "You are in too many groups for the provider to list, so Ground cannot tell what "
                "you may see. An admin can have it send only the groups assigned to Ground."
            )
        email = None if claims.get("email_verified") in (False, "false") else claims.get("email")
        name = email if self.name_claim == "email" else claims.get(self.name_claim)
        if not isinstance(name, str):
            raise Unauthenticated(f'The provider vouches for no "{self.name_claim}" of yours.')
        groups = claims.get(self.groups_claim) or []
        listed = map(str, groups if isinstance(groups, list) else [groups])
        return Identity(name, tuple(listed), claims.get("name"), email)

    def _lists_all_groups(self, claims: dict[str, Any]) -> bool:
        """Above 200 groups, Entra ID sends a marker in their place. That must not mean "none"."""
        is_left_out = self.groups_claim in claims.get("_claim_names", ()) or claims.get("hasgroups")
        return self.groups_claim in claims or not is_left_out

    def _verified_claims(self, token: str, keys: Any, nonce: str) -> dict[str, Any]:
        from joserfc import jwk, jwt

        claims = jwt.decode(token, jwk.KeySet.import_key_set(keys), ALGORITHMS).claims
        jwt.JWTClaimsRegistry(
            leeway=LEEWAY_SECONDS,
            iss={"essential": True, "value": self.issuer},
            aud={"essential": True, "value": self.client_id},
            nonce={"essential": True, "value": nonce},
            exp={"essential": True},
        ).validate(claims)
        return claims

    @contextmanager
    def _client(self, callback_url: str) -> Iterator[tuple[Any, dict[str, str]]]:
        """An OAuth client, and the provider's discovery document."""
        if not self.issuer:
            raise NotFound("This catalog's settings name no identity provider.")
        with needs_extra("oidc"):
            from authlib.common.errors import AuthlibBaseError
            from authlib.integrations.requests_client import OAuth2Session
            from joserfc.errors import JoseError

        discovery = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            with OAuth2Session(
                self.client_id,
                resolve_secret(self.client_secret),
                scope=self.scope,
                redirect_uri=self.redirect_url or callback_url,
                code_challenge_method="S256",
                default_timeout=TIMEOUT_SECONDS,
            ) as client:
                yield client, client.request("GET", discovery, withhold_token=True).json()
        except (AuthlibBaseError, JoseError) as error:
            raise Unauthenticated(f"The provider's answer was refused: {error.error}.") from None
        except (OSError, KeyError) as error:
            cause = type(error).__name__
            raise Unavailable(f"Cannot use the provider at {self.issuer}: {cause}.") from None


def _with_user_info(claims: dict[str, Any], reply: Any) -> dict[str, Any]:
    """Add the claims that a provider gives only at its UserInfo endpoint."""
    reply.raise_for_status()  # the groups that it would have given may be barred ones
    info = reply.json()
    if not isinstance(info, dict) or info.get("sub") != claims.get("sub"):
        raise Unauthenticated("The provider's UserInfo is about another user.")
    return info | claims


def _derive_token(purpose: str, browser_secret: str) -> str:
    return sha256(f"oidc {purpose} {browser_secret}".encode()).hexdigest()
