"""Settings come from the environment; docs/configuration.md lists the variables. Importing this writes nothing."""

import os
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy

from constal.lib import environment, home, sealing
from constal.lib.limits import MAX_UPLOAD

for _name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "PYDANTIC_AI_NO_VERSION_CHECK"):
    os.environ.setdefault(_name, "1")


def _listed(name: str) -> list[str]:
    return os.environ.get(name, "").replace(",", " ").split()


def _database(url: str | None) -> dict[str, Any]:
    if not url:
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
        return {"ENGINE": "constal.lib.sqlite", "NAME": home.path() / "constal.sqlite3", "OPTIONS": options}

    from psycopg import ProgrammingError, conninfo

    try:
        given = conninfo.conninfo_to_dict(url)
    except ProgrammingError:
        raise ImproperlyConfigured("CONSTAL_DATABASE_URL must read postgresql://user:password@host/name.") from None
    # A server that vanishes without closing its connections is noticed within 20 seconds.
    limits = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 5, "tcp_user_timeout": 15_000}
    # Left to itself, the pool doubles its pause between attempts to reconnect for five minutes.
    pool = {"min_size": 1, "max_size": 12, "timeout": 5, "reconnect_timeout": 2}
    return {
        "ENGINE": "constal.lib.postgresql",
        "NAME": given.pop("dbname", "constal"),
        "OPTIONS": {**limits, **given, "pool": pool},
    }


DEBUG = False
SECRET_KEY = lazy(lambda: sealing.root_key().digest("django"), str)()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_listed("CONSTAL_HOSTS")]
DATABASES = {"default": _database(os.environ.get("CONSTAL_DATABASE_URL"))}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
ROOT_URLCONF = "constal.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_UPLOAD  # Most routes have a lower bound, which `limit_body` applies first.

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "template_partials",
    "constal.tenants",
    "constal.privacy",
    "constal.catalog",
    "constal.knowledge",
    "runs",
    "channels_app",
    "constal.console",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "csp.middleware.CSPMiddleware",
    "constal.tenants.cookies.secure_over_https",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "constal.lib.web.DatabaseOutage",
]

_PACKAGE = Path(__file__).parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The wheel packs the checkout's templates/ inside the package.
        "DIRS": [_PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
SERVESTATIC_USE_FINDERS = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

AUTH_USER_MODEL = "tenants.User"
LOGIN_URL = LOGOUT_REDIRECT_URL = "console:sign_in"
LOGIN_REDIRECT_URL = "console:inbox"
SESSION_COOKIE_NAME = "constal_session"
CSRF_COOKIE_NAME = "constal_csrf"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in [("MinimumLength", {"min_length": 12}), ("CommonPassword", {}), ("NumericPassword", {})]
]
ACCOUNT_ADAPTER = "constal.tenants.sign_in.Accounts"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_RATE_LIMITS = {"login": "60/m/ip", "login_failed": "10/m/ip,5/5m/key"}
MFA_ADAPTER = "constal.tenants.sign_in.TwoStep"
MFA_TOTP_ISSUER = "Constal"
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "constal.tenants.oidc.Provider"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": environment.identity_providers()}}
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "tenants_cacheentry",
        # When it is full, live entries are dropped, and the default of 300 would let anyone reset a throttle.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
CONSTAL_MAIL = environment.mail_server()

CONSTAL_REDIS_URL = os.environ.get("CONSTAL_REDIS_URL")
if CONSTAL_REDIS_URL and not os.environ.get("CONSTAL_DATABASE_URL"):
    raise ImproperlyConfigured("A cluster needs PostgreSQL. Set CONSTAL_DATABASE_URL, or unset CONSTAL_REDIS_URL.")
CHANNEL_LAYERS = {
    "default": {"BACKEND": "runs.relay.RelayedLayer", "CONFIG": {"url": CONSTAL_REDIS_URL}}
    if CONSTAL_REDIS_URL
    else {"BACKEND": "runs.live.InMemoryLayer"}
}

_TRUSTED_LOGGERS = ["constal", "runs", "approvals", "channels_app", *_listed("CONSTAL_AGENTS")]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "constal.lib.logs.IdsOnly", "trusted": _TRUSTED_LOGGERS}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}

CONSTAL_AGENTS = ["constal.agents.support", "constal.agents.triage", *_listed("CONSTAL_AGENTS")]
CONSTAL_ADAPTERS = {
    "classifier": "constal.adapters.classifier.Classifier",
    "http": "constal.adapters.http.Http",
    "browser": "constal.adapters.browser.Browser",
    "mcp": "constal.adapters.mcp.Mcp",
    "knowledge": "constal.knowledge.adapter.Knowledge",
    "model": "constal.adapters.providers.Provider",
    "local": "constal.adapters.local.LocalModel",
}
CONSTAL_EMBEDDING_MODEL = os.environ.get("CONSTAL_EMBEDDING_MODEL") or "Xenova/all-MiniLM-L6-v2"
CONSTAL_EMBEDDING_KEY = os.environ.get("CONSTAL_EMBEDDING_KEY", "")
try:
    CONSTAL_RELEVANCE = float(os.environ.get("CONSTAL_RELEVANCE") or 0)
except ValueError:
    raise ImproperlyConfigured("CONSTAL_RELEVANCE must be a number, such as 0.4.") from None
CONSTAL_LEASE_SECONDS = float(os.environ.get("CONSTAL_LEASE_SECONDS", "10"))
