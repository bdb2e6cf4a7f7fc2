"""`BadInput` here ends a run as failed, so it is kept for credentials that cannot come right."""

import pytest
from google.auth import credentials
from google.auth.exceptions import DefaultCredentialsError, RefreshError, TransportError

from scoreloop.adapters.google.identity import GoogleIdentity
from scoreloop.core.errors import BadInput, Unavailable


class Unrefreshable(credentials.Credentials):
    def __init__(self, cause):
        super().__init__()
        self._cause = cause

    def refresh(self, request):
        raise RefreshError("no token") from self._cause


def none_found(audience):
    raise DefaultCredentialsError


# The first is how google-auth reports a machine's token server that is busy.
@pytest.mark.parametrize(("cause", "error"), [(TransportError("503"), Unavailable), (None, BadInput)])
def test_a_token_server_that_is_down_is_not_a_revoked_login(cause, error):
    with pytest.raises(error):
        GoogleIdentity(lambda audience: Unrefreshable(cause)).access_token()


def test_only_outside_a_function_can_credentials_be_missing(monkeypatch):
    with pytest.raises(BadInput):
        GoogleIdentity(none_found).id_token("https://app.test")
    monkeypatch.setenv("K_SERVICE", "scoreloop-score-shard")
    with pytest.raises(Unavailable):
        GoogleIdentity(none_found).id_token("https://app.test")
