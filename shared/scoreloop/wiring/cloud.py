"""The ports of a deployment on Google Cloud, or on its emulators."""

from scoreloop.adapters.google.bigquery import BigQueryWarehouse
from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.identity import GoogleIdentity
from scoreloop.adapters.google.monitoring import CloudMonitor
from scoreloop.adapters.google.pubsub import PubSubBus
from scoreloop.adapters.google.storage import BucketDatasets, BucketStore
from scoreloop.core.topology import ACK_DEADLINE_SECONDS, LEDGER_TABLE, TABLE, WATCH_TABLE, Deployment
from scoreloop.ports import Ports
from scoreloop.state.replies import StoreCache
from scoreloop.wiring.controls import LiveControls

# Leaves time for a call's usual deadline of two minutes, and for saving.
_CALLING_SECONDS = ACK_DEADLINE_SECONDS - 180


def cloud_ports(deployment: Deployment) -> Ports:
    clients, identity = Clients(deployment.project), GoogleIdentity()
    store = BucketStore(clients, deployment.state_bucket)
    return Ports(
        store=store,
        bus=PubSubBus(clients, deployment),
        warehouse=BigQueryWarehouse(clients, deployment, TABLE),
        datasets=BucketDatasets(clients),
        monitor=CloudMonitor(clients, deployment),
        cache=StoreCache(store),
        identity=identity,
        controls=LiveControls(clients, identity),
        ledger_table=BigQueryWarehouse(clients, deployment, LEDGER_TABLE),
        watch_table=BigQueryWarehouse(clients, deployment, WATCH_TABLE),
        pins=store,
        keeps_lineage=True,
        store_url=f"https://storage.cloud.google.com/{deployment.state_bucket}/",
        calling_seconds=_CALLING_SECONDS,
    )
