"""Where Kafka is, how to connect to it, and how topics are made."""

import re
from dataclasses import dataclass
from pathlib import Path

from loopwatch.errors import LoopwatchError
from loopwatch.settings import setting

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
COMPRESSIONS = ("none", "gzip", "snappy", "lz4", "zstd")

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)(:(?P<port>[0-9]{1,5}))?")
_EXTENSION = re.compile(r" *[A-Za-z]+=[!-~]+ *")
_TOPIC_PREFIX = re.compile(r"[A-Za-z0-9._-]{1,200}")


@dataclass(frozen=True)
class KafkaSettings:
    broker: str = setting("127.0.0.1:9092", "Kafka's address as HOST:PORT; commas separate several.")
    topic_prefix: str = setting("loopwatch", "The start of every topic's and consumer group's name.")
    tls: bool = setting(False, "Connect with TLS. A CA or certificate file turns it on too.")
    tls_ca_file: Path | None = setting(None, "PEM certificates to trust in place of the system's.")
    tls_cert_file: Path | None = setting(None, "This client's PEM certificate, for mutual TLS.")
    tls_key_file: Path | None = setting(None, "The certificate's PEM key, if it is in a file of its own.")
    tls_key_password: str | None = setting(None, "The password of an encrypted key.", secret=True)
    tls_key_password_file: Path | None = setting(None, "A file that holds the key's password.")
    sasl_mechanism: str | None = setting(None, "Log in with this SASL mechanism.", choices=SASL_MECHANISMS)
    sasl_username: str | None = setting(None, "The user to log in as.")
    sasl_password: str | None = setting(None, "The user's password.", secret=True)
    sasl_password_file: Path | None = setting(None, "A file that holds the user's password.")
    allow_sasl_without_tls: bool = setting(False, "Log in even though the connection is not encrypted.")
    oauth_token_url: str | None = setting(
        None, "Where OAUTHBEARER gets tokens, with the user and password as client id and secret."
    )
    oauth_scope: str | None = setting(None, "The scope to ask for.")
    oauth_extensions: str | None = setting(
        None, "SASL extensions to send with the token, as NAME=VALUE,NAME=VALUE."
    )
    aws_region: str | None = setting(None, "With OAUTHBEARER, log in to Amazon MSK in this region by IAM.")
    compression: str | None = setting(
        None,
        "How to compress all writes. Without it, zstd for state and for events that need it.",
        choices=COMPRESSIONS,
    )

    def __post_init__(self) -> None:
        if self.compression not in (None, *COMPRESSIONS):
            raise LoopwatchError(f"--compression takes one of {', '.join(COMPRESSIONS)}.")
        if problem := self._address_problem() or self._tls_problem() or self._sasl_problem():
            raise LoopwatchError(problem)

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.broker.split(",")]

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca_file or self.tls_cert_file)

    def _address_problem(self) -> str | None:
        for address in self.addresses:
            match = _ADDRESS.fullmatch(address)
            if not match or not 0 < int(match["port"] or 9092) < 65536:
                # What stands before an @ may be a password.
                return f"--broker takes HOST:PORT, not {address.rpartition('@')[2]!r}."
        if not _TOPIC_PREFIX.fullmatch(self.topic_prefix):
            return (
                f"--topic-prefix takes 1 to 200 letters, digits, '.', '_' or '-', not {self.topic_prefix!r}."
            )
        return None

    def _tls_problem(self) -> str | None:
        if (
            self.tls_key_file or self.tls_key_password or self.tls_key_password_file
        ) and not self.tls_cert_file:
            return "A TLS key needs its certificate: give --tls-cert-file."
        if self.tls_key_password and self.tls_key_password_file:
            return "Give --tls-key-password or --tls-key-password-file, not both."
        return None

    def _oauth_problem(self) -> str | None:
        if self.sasl_mechanism != "OAUTHBEARER":
            is_given = self.oauth_token_url or self.oauth_scope or self.oauth_extensions or self.aws_region
            return (
                "The --oauth options and --aws-region need --sasl-mechanism OAUTHBEARER."
                if is_given
                else None
            )
        if bool(self.oauth_token_url) == bool(self.aws_region):
            return "OAUTHBEARER needs either --oauth-token-url or --aws-region."
        schemes = ("https://", "http://") if self.allow_sasl_without_tls else ("https://",)
        if self.oauth_token_url and not self.oauth_token_url.startswith(schemes):
            return (
                "--oauth-token-url must start with https://, or with http:// after --allow-sasl-without-tls."
            )
        if self.oauth_extensions and not all(map(_EXTENSION.fullmatch, self.oauth_extensions.split(","))):
            return "--oauth-extensions takes NAME=VALUE pairs, separated by commas."
        return None

    def _sasl_problem(self) -> str | None:
        has_password = self.sasl_password or self.sasl_password_file
        if problem := self._oauth_problem():
            return problem
        if not (self.sasl_mechanism or self.sasl_username or has_password):
            return None
        if self.sasl_mechanism not in SASL_MECHANISMS:
            return f"To log in, give --sasl-mechanism: one of {', '.join(SASL_MECHANISMS)}."
        if not (self.aws_region or (self.sasl_username and has_password)):
            return "SASL needs --sasl-username, and --sasl-password or --sasl-password-file."
        if self.sasl_password and self.sasl_password_file:
            return "Give --sasl-password or --sasl-password-file, not both."
        if not self.uses_tls and not self.allow_sasl_without_tls:
            return "SASL without TLS exposes the login: give --tls, or else --allow-sasl-without-tls."
        return None


@dataclass(frozen=True)
class TopicSettings:
    partitions: int = setting(
        6, "Partitions of new topics: the most processors that can share the work.", minimum=1
    )
    replication_factor: int | None = setting(
        None, "Copies of each new topic. Without it, the broker's default.", minimum=1, maximum=32767
    )
    create_topics: bool = setting(True, "Create the topics that are missing.")
