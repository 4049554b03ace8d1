"""Signing in and out, and accepting an invitation: the pages that need no membership."""

from typing import Any

from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.account.views import LoginView
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.base.views import AuthenticateView
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from requests import RequestException

from constal.console import pages
from constal.lib.errors import Invalid, NotFound, Unavailable
from constal.tenants import accounts, actions, queries, tokens
from constal.tenants import sign_in as signing
from constal.tenants.models import Invitation, User


def _provider(request: HttpRequest) -> Any:
    return next(iter(get_adapter().list_providers(request)), None)


class SignIn(LoginView):  # type: ignore[misc]
    def get_context_data(self, **context: Any) -> Any:
        return super().get_context_data(**context, provider=_provider(self.request))


class CodeForm(AuthenticateForm):  # type: ignore[misc]
    def _emit_authentication_failed(self, authenticator: Any) -> None:
        accounts.record(self.user, "sign_in_failed", "second step")


class SecondStep(AuthenticateView):  # type: ignore[misc]
    form_class = CodeForm

    def post(self, request: HttpRequest) -> Any:
        """allauth takes a form with no code for a security key's, and those are not offered."""
        return super().post(request) if "code" in request.POST else redirect("mfa_authenticate")


sign_in = SignIn.as_view()
second_step = SecondStep.as_view()


@pages.anyone("POST")
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        accounts.record(request.user, "signed_out")
    auth.logout(request)
    return redirect("console:sign_in")


@pages.anyone("GET")
def to_provider(request: HttpRequest) -> HttpResponse:
    """A link, because the content security policy does not let a form lead to another site."""
    if (provider := _provider(request)) is None:
        raise NotFound("Single sign-on is not set up.")
    try:
        response: HttpResponse = provider.redirect(request, "login", get_next_redirect_url(request))
    except (RequestException, KeyError):
        raise Unavailable("The single sign-on provider cannot be reached, or is not one. Try again.") from None
    return response


@pages.anyone("GET")
def from_provider(request: HttpRequest, provider_id: str) -> HttpResponse:
    response: HttpResponse = oidc.callback(request, provider_id)
    return response


def _invitation_page(request: HttpRequest, invitation: Invitation | None, error: str = "") -> HttpResponse:
    known = invitation and User.objects.filter(email=invitation.email).exists()
    context = {"invitation": invitation, "known": known, "provider": _provider(request), "error": error}
    return render(request, "account/join.html", context, status=Invalid.status if error else 200)


@pages.anyone("GET")
def join(request: HttpRequest) -> HttpResponse:
    """The page's script takes the token from the link's fragment, and posts it to `open_invitation`."""
    try:
        return _invitation_page(request, queries.invitation(request.session.get(signing.INVITATION, "")))
    except NotFound:
        return _invitation_page(request, None)


@pages.anyone("POST")
def open_invitation(request: HttpRequest) -> HttpResponse:
    token = request.POST.get("token", "").rpartition("#")[2].strip()
    request.session[signing.INVITATION] = queries.invitation(tokens.digest(token)).digest
    return redirect("console:join")


@pages.anyone("POST")
def accept(request: HttpRequest) -> HttpResponse:
    invitation = queries.invitation(request.session.get(signing.INVITATION, ""))
    if request.user.is_authenticated:
        member = actions.accept(invitation, request.user)
    else:
        try:
            member = actions.sign_up(invitation, request.POST.get("name", ""), request.POST.get("password", ""))
        except Invalid as error:
            return _invitation_page(request, invitation, str(error))
        perform_login(request, member.user)
    signing.switch(request, member.user, member.tenant_id)
    return redirect("console:inbox")
