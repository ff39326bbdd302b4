"""A broker with a listener for each way to connect, and an authorizer that denies by default."""

import re
import subprocess
import uuid
from pathlib import Path

from aiokafka.conn import create_conn
from aiokafka.protocol.admin import CreateAclsRequest

from loopwatch import KafkaSettings, TopicSettings
from loopwatch.broker.local import LocalBroker
from loopwatch.broker.ports import free_port
from loopwatch.kafka.topics import ensure_topics

PASSWORD = "tuesday-walrus-lantern"
SCRAM_USERS = ("processor", "agent", "operator")

_DOCS = Path(__file__).parents[3] / "docs" / "kafka.md"
_PROTOCOLS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "BARE": "SASL_PLAINTEXT"}
# The numbers of Kafka's protocol.
_RESOURCES = {"Topic": 2, "Group": 3, "TransactionalId": 5}
_OPERATIONS = {"Read": 3, "Write": 4, "Describe": 8, "DescribeConfigs": 10}
_LITERAL, _PREFIXED, _ALLOW = 3, 4, 3


def documented_rights(*roles):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in _DOCS.read_text().splitlines()]
    return [
        (row[1], name, operation)
        for row in rows
        if len(row) == 4 and row[0] in roles
        for name in re.findall("`(.+?)`", row[2])
        for operation in row[3].split(", ")
    ]


class SecuredCluster:
    def __init__(self, folder):
        self.folder = folder
        self.ports = {name: free_port() for name in ("PLAINTEXT", *_PROTOCOLS)}
        self.password_file = folder / "password"
        self.password_file.write_text(f"{PASSWORD}\n")
        self._make_certificates()
        logins = [("SCRAM-SHA-256", "agent"), *(("SCRAM-SHA-512", user) for user in SCRAM_USERS)]
        self.broker = LocalBroker(
            folder,
            self.ports["PLAINTEXT"],
            self._properties(),
            format_arguments=[f"--add-scram={how}=[name={user},password={PASSWORD}]" for how, user in logins],
        )

    def address(self, listener):
        return f"127.0.0.1:{self.ports[listener]}"

    def login(self, user, prefix="loopwatch", **changes):
        """The fields of KafkaSettings for SCRAM over TLS."""
        return {
            "broker": self.address("SASL"),
            "topic_prefix": prefix,
            "tls_ca_file": self.folder / "ca.crt",
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_username": user,
            "sasl_password_file": self.password_file,
            **changes,
        }

    async def install(self, **rights_by_user):
        """As an administrator, grant rights under a new prefix and make its topics."""
        prefix = f"test-{uuid.uuid4().hex[:8]}"
        connection = await create_conn("127.0.0.1", self.broker.port)
        try:
            for user, rights in rights_by_user.items():
                for resource, name, operation in rights:
                    request = CreateAclsRequest(
                        _RESOURCES[resource],
                        name.replace("loopwatch", prefix).rstrip("*"),
                        _PREFIXED if name.endswith("*") else _LITERAL,
                        f"User:{user}",
                        "*",
                        _OPERATIONS[operation],
                        _ALLOW,
                    )
                    [(error_code, message)] = (await connection.send(request)).creation_responses
                    assert error_code == 0, message
        finally:
            connection.close()
        # The broker applies its log in order, so the rights hold once the topics are there.
        await ensure_topics(KafkaSettings(self.broker.address, prefix), TopicSettings(partitions=2))
        return prefix

    def _properties(self):
        listeners = ",".join(f"{name}://{self.address(name)}" for name in self.ports)
        protocols = ",".join(f"{name}:{protocol}" for name, protocol in _PROTOCOLS.items())
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        oauth = (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        )
        plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_agent="{PASSWORD}";'
        return {
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"PLAINTEXT:PLAINTEXT,{protocols}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "ca.crt",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl.oauthbearer.sasl.jaas.config": oauth,
            # Kafka then ends a connection when its token expires.
            "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.sasl.plain.sasl.jaas.config": plain,
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.bare.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.bare.scram-sha-512.sasl.jaas.config": scram,
        }

    def _make_certificates(self):
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        self._certificate("ca", "-nodes", "-addext", "keyUsage=keyCertSign")
        self._certificate("stranger", "-nodes", "-addext", "keyUsage=keyCertSign,digitalSignature")
        self._certificate("broker", "-nodes", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        self._certificate("agent", "-passout", "file:password", *signed)
        self._certificate("processor", "-nodes", *signed)
        pair = [(self.folder / f"broker.{suffix}").read_text() for suffix in ("key", "crt")]
        (self.folder / "broker.pem").write_text("".join(pair))

    def _certificate(self, name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.crt", "-subj", f"/CN={name}", *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
