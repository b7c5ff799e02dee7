import pytest

from support.batches import price_calls_at_a_cent


@pytest.fixture
def cents(lab):
    return price_calls_at_a_cent(lab)
