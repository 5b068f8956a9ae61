"""A real broker with TLS, SASL and ACLs, and the changes that an operator makes to it."""

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)

from tests.support.credentials import write_certificate
from tests.support.kafka_cluster import KafkaCluster
from tests.support.processes import wait_until

PASSWORD = "s3cret-of-the-gate"


class SecuredKafka(KafkaCluster):
    """Its second listener takes SASL over TLS, from a user `gate` who starts with no rights."""

    def __init__(self, folder):
        self._certificate, key, _ = write_certificate(folder)
        (keystore := folder / "keystore.pem").write_text(key.read_text() + self._certificate.read_text())
        settings = {
            "listener.security.protocol.map": "PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
        }
        super().__init__(users={"gate": PASSWORD}, acls=True, settings=settings)

    def login(self, **changes):
        """The gate's settings for that user."""
        config = self.sasl_config("gate") | {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self._certificate),
        }
        return {"bootstrap_servers": config.pop("bootstrap.servers"), "kafka": config | changes}

    def allow(self, topic, *operations):
        for operation in operations:
            resource = ResourceType.TOPIC, topic, ResourcePatternType.LITERAL
            rule = AclBinding(*resource, "User:gate", "*", AclOperation[operation], AclPermissionType.ALLOW)
            self.admin.create_acls([rule])[rule].result()
        self.create_topic()  # once this shows, the broker has applied what came before it

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.admin.list_topics(timeout=120).topics, "the deletion")

    def limit_records(self, topic, size):
        entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        self.create_topic()
