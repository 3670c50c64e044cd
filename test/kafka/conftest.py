"""Fixtures for the tests of the Kafka output."""

import os

import pytest

from kafka.broker import Broker
from kafka.feed import Feed
from kafka.registry import Registry


@pytest.fixture(scope="package")
def package_broker():
    with Broker() as broker:
        yield broker


@pytest.fixture
def broker(package_broker):
    """The broker that tests share, running even if the last test has killed it."""
    package_broker.start()
    return package_broker


@pytest.fixture
def feed(broker, pg_fold):
    """feed(*options) makes a Feed from the test's database, which is yet to be started."""
    return lambda *options: Feed(pg_fold, broker, *options)


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture
def registry_url(registry):
    """The stand-in's address, unless FOLD_SCHEMA_REGISTRY names a registry to test with."""
    return os.environ.get("FOLD_SCHEMA_REGISTRY", registry.url)
