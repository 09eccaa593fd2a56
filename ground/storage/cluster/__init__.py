"""The adapters for a cluster: Neo4j, Elasticsearch and Kafka. Each connects when first used."""

from collections.abc import Callable
from functools import partial

from ground.model.errors import needs_extra
from ground.model.settings import Settings
from ground.storage.cluster.settings import ElasticsearchServer, KafkaServer, Neo4jServer
from ground.storage.ports import Broker, GraphStore, Index


def open_cluster(
    settings: Settings, index_variant: str = ""
) -> tuple[GraphStore, Index, Callable[[], Broker]]:
    """The store, the index, and a function that opens the broker.

    Reads never need the broker, whose driver loads slowly. Raises Invalid for wrong settings, and
    MissingExtra without the drivers.
    """
    with needs_extra("cluster"):
        from ground.storage.cluster.graph import Neo4jStore
        from ground.storage.cluster.index import ElasticsearchIndex

    return (
        Neo4jStore(Neo4jServer.of(settings)),
        ElasticsearchIndex.connect(ElasticsearchServer.of(settings), index_variant),
        partial(_open_broker, KafkaServer.of(settings)),
    )


def _open_broker(server: KafkaServer) -> Broker:
    with needs_extra("cluster"):
        from ground.storage.cluster.kafka_broker import KafkaBroker

    return KafkaBroker(server)
