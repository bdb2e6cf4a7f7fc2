"""Who this process is to Google: its tokens, and the secrets that it may read."""

import os
from collections.abc import Callable
from threading import Lock
from typing import Any

from scoreloop.adapters.google.clients import SECRET_MANAGER, calling, emulator, grpc_client, patiently
from scoreloop.core.errors import BadInput
from scoreloop.ports import GOOGLE_MODELS_EMULATOR

_IN_A_FUNCTION = "K_SERVICE"


def _default_credentials(audience: str | None) -> Any:
    """For an access token, or with an audience for an ID token."""
    import google.auth
    from google.oauth2.id_token import fetch_id_token_credentials

    emulator(GOOGLE_MODELS_EMULATOR)  # refuses a half-emulated set-up
    credentials, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
    # A person's credentials come with an ID token, whose audience cannot be chosen.
    return credentials if audience is None or hasattr(credentials, "id_token") else fetch_id_token_credentials(audience)


class GoogleIdentity:
    def __init__(self, find_credentials: Callable[[str | None], Any] = _default_credentials) -> None:
        self._find = find_credentials
        self._credentials: dict[str | None, Any] = {}
        self._refreshing = Lock()
        self._secrets: Any = None

    def access_token(self) -> tuple[str, str | None]:
        credentials = self._fresh(None)
        return credentials.token, credentials.quota_project_id

    def id_token(self, audience: str) -> str:
        credentials = self._fresh(audience)
        return getattr(credentials, "id_token", None) or credentials.token

    def secret(self, name: str) -> str:
        from google.api_core.exceptions import FailedPrecondition, NotFound, PermissionDenied
        from google.cloud.secretmanager import SecretManagerServiceClient

        version = name if "/versions/" in name else f"{name}/versions/latest"
        with calling("Secret Manager"):
            self._secrets = self._secrets or grpc_client(SecretManagerServiceClient, SECRET_MANAGER)
            try:
                data = self._secrets.access_secret_version(name=version, **patiently()).payload.data
            except (NotFound, PermissionDenied, FailedPrecondition) as error:
                raise BadInput(f"cannot read the secret {version}: {type(error).__name__}") from None
        return data.decode(errors="replace")

    def _fresh(self, audience: str | None) -> Any:
        from google.auth.exceptions import DefaultCredentialsError, RefreshError, TransportError
        from google.auth.transport.requests import Request

        with self._refreshing, calling("Google sign-in"):
            try:
                credentials = self._credentials[audience] = self._credentials.get(audience) or self._find(audience)
                if not credentials.valid:
                    credentials.refresh(Request())
            except (DefaultCredentialsError, RefreshError) as error:
                # A function always has credentials. The library calls a silent metadata server's fault final.
                if error.retryable or isinstance(error.__cause__, TransportError) or _IN_A_FUNCTION in os.environ:
                    raise
                raise BadInput("no valid Google credentials; run `gcloud auth application-default login`") from None
        return credentials
