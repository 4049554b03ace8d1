"""Why an action refused. The message is written for the person who asked, and each interface shows it as it is."""


class Refusal(Exception):
    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422


class Busy(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503
