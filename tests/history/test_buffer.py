"""A sender's buffer is bounded, and sends each batch unchanged until it is acknowledged."""

import secrets

import orjson
from prometheus_client import CollectorRegistry

from boundedrun.api.records import CensusRecord, LogRecord
from boundedrun.kube.errors import ApiError
from boundedrun.runtime.record_buffer import BufferMetrics, RecordBuffer


class Service:
    def __init__(self, *failures):
        self.failures, self.batches = list(failures), []

    async def send(self, method, path, body):
        self.batches.append(orjson.loads(orjson.dumps(body)))
        if self.failures:
            raise ApiError(self.failures.pop(0), "no")
        return b'{"whole":true}'


def dropped(registry):
    return registry.get_sample_value("boundedrun_history_dropped_records_total", {"kind": "logs"})


async def test_a_batch_whose_reply_was_lost_is_sent_again_as_it_was():
    service = Service(0)
    buffer = RecordBuffer(service, "logs", BufferMetrics(CollectorRegistry()))
    for at in (1, 2):
        buffer.add(CensusRecord(at, []))
        await buffer.flush()

    sent = [(batch["sequence"], [each["at"] for each in batch["records"]]) for batch in service.batches]

    assert sent == [(1, [1]), (1, [1]), (2, [2])]


async def test_past_its_capacity_it_counts_what_it_drops_and_keeps_the_rest():
    service, registry = Service(), CollectorRegistry()
    buffer = RecordBuffer(service, "logs", BufferMetrics(registry), capacity=300_000)

    taken = sum(buffer.add(LogRecord("n", "u", 1, "agent", 0, secrets.token_hex(5000))) for _ in range(200))
    await buffer.flush()

    assert 50 < taken < 100 and dropped(registry) == 200 - taken
    assert sum(len(batch["records"]) for batch in service.batches) == taken
    assert buffer.add(CensusRecord(0, []))


async def test_a_record_that_cannot_be_written_or_is_refused_blocks_no_other():
    service, registry = Service(400), CollectorRegistry()
    buffer = RecordBuffer(service, "logs", BufferMetrics(registry))
    for start in (10**30, 1, 2):
        buffer.add(LogRecord("n", "u", start, "agent", 0, ""))
        await buffer.flush()

    assert dropped(registry) == 2
    assert [batch["records"][0]["start"] for batch in service.batches] == [1, 2]
