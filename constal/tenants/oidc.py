"""Signing in through the installation's OpenID Connect provider. Only people who are known or invited get in."""

import logging
from typing import Any

import httpx2
import requests
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount
from asgiref.sync import async_to_sync
from django.db import transaction
from django.http import HttpRequest

from constal.lib import outbound
from constal.lib.errors import Forbidden, Invalid, Unauthenticated
from constal.tenants import accounts, actions, queries, sign_in
from constal.tenants.models import User

logger = logging.getLogger(__name__)
_TIMEOUT = 10


class _Guarded(requests.adapters.BaseAdapter):
    """Carries allauth's requests through the outbound guard. The operator named the provider, so it may be private."""

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        try:
            answer = async_to_sync(self._fetch)(request)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise requests.ConnectionError(type(error).__name__) from error
        response = requests.Response()
        response.status_code, response._content, response.request = answer.status_code, answer.content, request
        response.headers["Content-Type"] = answer.headers.get("Content-Type", "")
        return response

    async def _fetch(self, request: Any) -> httpx2.Response:
        headers = {name: value for name, value in request.headers.items() if name != "Accept-Encoding"}
        async with outbound.client(timeout=_TIMEOUT, allow_private=True) as client:
            return await client.request(request.method, request.url, headers=headers, content=request.body)

    def close(self) -> None:
        pass


class Provider(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def get_requests_session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Guarded())
        return session

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        logger.warning("Single sign-on failed: %s", type(details["exception"]).__name__)
        raise Unauthenticated("Single sign-on did not finish. Try again.")

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Decides who this is. allauth then asks for their second step, as it does after a password."""
        claims = sociallogin.account.get_provider_account().get_user_data()
        email = str(claims.get("email"))
        # Some letters outside ASCII turn into ASCII ones in lower case, and so into somebody else's address.
        if not (email.isascii() and any(address.verified for address in sociallogin.email_addresses)):
            raise Forbidden("Your provider has not verified your email address, so it cannot sign you in.")
        email = actions.checked_email(email)
        if not sociallogin.is_existing:
            with transaction.atomic():
                user = User.objects.filter(email=email).first() or _invited(request, email, claims.get("name"))
                _link(request, user, sociallogin)
        if sociallogin.user.email != email:
            raise Forbidden("Your address at the provider has changed. Ask Constal's operator to reset your account.")


def _invited(request: HttpRequest, email: str, claimed_name: object) -> User:
    """A new account, made by the invitation that they opened or else by their latest."""
    if not (invitations := queries.invitations_to(email)):
        raise Forbidden(f"{email} has not been invited. Ask an admin for an invitation.")
    opened = request.session.pop(sign_in.INVITATION, None)
    invitation = next((each for each in invitations if each.digest == opened), invitations[-1])
    try:
        name = actions.checked_name(str(claimed_name or ""))
    except Invalid:
        name = email.partition("@")[0][:64]
    return actions.sign_up(invitation, name, None).user


def _link(request: HttpRequest, user: User, sociallogin: Any) -> None:
    """Whoever held an invitation's link chose the password, without proving the address. So it ends here."""
    if not user.is_active or SocialAccount.objects.filter(user=user).exists():
        raise Forbidden(f"{user.email} belongs to another identity. Ask Constal's operator to reset the account.")
    user.set_unusable_password()
    sociallogin.connect(request, user)
    accounts.record(user, "provider_linked")
