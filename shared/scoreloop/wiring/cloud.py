"""The ports of a deployment on Google Cloud, or on its emulators."""

from scoreloop.adapters.google.bigquery import BigQueryWarehouse
from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.monitoring import CloudMonitor
from scoreloop.adapters.google.pubsub import PubSubBus
from scoreloop.adapters.google.storage import BucketDatasets, BucketStore
from scoreloop.core.topology import Deployment
from scoreloop.ports import Ports


def cloud_ports(deployment: Deployment) -> Ports:
    clients = Clients(deployment.project)
    return Ports(
        store=BucketStore(clients, deployment.state_bucket),
        bus=PubSubBus(clients, deployment),
        warehouse=BigQueryWarehouse(clients, deployment),
        datasets=BucketDatasets(clients),
        monitor=CloudMonitor(clients, deployment),
    )
