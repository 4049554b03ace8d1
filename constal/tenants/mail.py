import logging

from django.conf import settings
from django.core.mail import get_connection, send_mail
from django.template.loader import render_to_string

from constal.tenants.models import Invitation

logger = logging.getLogger(__name__)


def link(site: str, token: str) -> str:
    """The token is in the fragment, which a browser does not send, so no proxy can log it."""
    return f"{site.rstrip('/')}/console/join/#{token}"


def send_invitation(invitation: Invitation, link: str) -> bool:
    """Whether a mail server took it. Call it outside any transaction."""
    if not (server := settings.CONSTAL_MAIL):
        return False
    subject = " ".join(f"Join {invitation.tenant.name} on Constal".split())
    text = render_to_string("account/invitation.txt", {"invitation": invitation, "link": link})
    try:
        send_mail(subject, text, server["from"], [invitation.email], connection=get_connection(**server["connection"]))
    except (OSError, ValueError) as error:
        logger.warning("Invitation %s was not emailed: %s", invitation.pk, type(error).__name__)
        return False
    return True
