"""The proxy's settings, on top of the library's."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gatekeeper.settings import Count, Seconds, Settings

_DEFAULT_PORT = 8082


def _read_port(given: Any) -> Any:
    # Kubernetes sets GATEKEEPER_PORT=tcp://... in every pod near a Service named gatekeeper.
    return _DEFAULT_PORT if isinstance(given, str) and given.startswith("tcp://") else given


class ProxySettings(Settings):
    host: str = Field("127.0.0.1", description="The address to bind.")
    port: Annotated[int, BeforeValidator(_read_port)] = Field(
        _DEFAULT_PORT, ge=0, le=65_535, description="The port to bind; 0 takes a free one and logs it."
    )
    workers: Count = Field(1, le=256, description="Processes that serve the port.")
    auth_file: Path | None = Field(None, description="Users, and the topics that each may publish to.")
    no_auth: bool = Field(False, description="Let everyone in, even on an address that others can reach.")
    tls_cert: Path | None = Field(None, description="Speak HTTPS with this PEM certificate chain.")
    tls_key: Path | None = Field(None, description="The certificate's private key.")

    max_request_bytes: Count = Field(16_000_000, description="The largest request, after decompression.")
    max_batch_events: Count = Field(10_000, description="The most events in one request.")
    max_requests: Count = Field(4096, description="Requests that one worker holds at once.")
    max_buffered_bytes: Count = Field(20_000_000, description="Request bytes that one worker holds at once.")
    body_timeout: Seconds = Field(10, description="Seconds in which a request's body must arrive.")
    stream_idle_timeout: Seconds = Field(60, description="Seconds that a v3 stream may go without a record.")
    drain_delay: float = Field(
        0, ge=0, le=3600, description="Seconds after SIGTERM in which /readyz fails but events are taken."
    )

    @classmethod
    def extending(cls, settings: Settings) -> "ProxySettings":
        return settings if isinstance(settings, cls) else cls.model_construct(**dict(settings))
