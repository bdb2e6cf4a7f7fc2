"""The rate against simulated quotas, on a simulated clock."""

import random
import statistics
from collections import deque

import pytest

from scoreloop.models.limiter import Pace


def bucket(rate, burst):
    tokens, last = burst, 0.0

    def accepts(now):
        nonlocal tokens, last
        tokens, last = min(burst, tokens + (now - last) * rate(now)), now
        tokens -= (accepted := tokens >= 1)
        return accepted

    return accepts


def per_minute(limit):
    used = {}

    def accepts(now):
        used[now // 60] = used.get(now // 60, 0) + 1
        return used[now // 60] <= limit

    return accepts


def simulate(accepts, seconds, clients=1, retry_after=None, delay=0.03):
    """The calls accepted, and the share refused of those sent once a refusal has come, which takes `delay`."""
    paces, next_start, on_the_way = [Pace() for _ in range(clients)], [0.0] * clients, deque()
    accepted = refused = 0
    while (now := min(next_start)) < seconds:
        if on_the_way and on_the_way[0][0] + delay <= now:
            started, client = on_the_way.popleft()
            paces[client].refused(started, started + delay, retry_after)
            next_start[client] = max(next_start[client], paces[client].paused_until)
            continue
        client = next_start.index(now)
        paces[client].started(now)
        if accepts(now):
            accepted += 1
        else:
            refused += paces[client].rate is not None
            on_the_way.append((now, client))
        # Until the first refusal, only the window holds it: to 512 calls in a fifth of a second.
        next_start[client] = now + 1 / (paces[client].rate or 2560)
    return accepted, refused / (accepted + refused)


@pytest.mark.parametrize("delay", [0.001, 0.03, 0.1, 0.2])
def test_refusals_that_come_late_are_not_blamed_on_later_calls(delay):
    accepted, refused = simulate(bucket(lambda now: 50, 50), 60, delay=delay)
    assert accepted >= 0.95 * 50 * 60
    assert refused < 0.2


@pytest.mark.parametrize(
    ("rate", "burst", "clients"),
    [(5, 5, 1), *((rate, burst, n) for rate, burst in [(50, 50), (50, 5), (50, 500), (1000, 100)] for n in (1, 4))],
)
def test_a_token_bucket_is_used_with_few_refusals(rate, burst, clients):
    accepted, refused = simulate(bucket(lambda now: rate, burst), 60, clients)
    assert accepted >= 0.9 * rate * 60
    assert refused < 0.2


@pytest.mark.parametrize(("burst", "used"), [(5, 0.65), (50, 0.9)])
def test_with_retry_after(burst, used):
    """Each pause wastes whatever quota the bucket cannot hold."""
    accepted, refused = simulate(bucket(lambda now: 50, burst), 60, retry_after=1)
    assert accepted >= used * 3000
    assert refused < 0.05


def test_a_quota_that_falls_and_rises_is_followed():
    accepted, refused = simulate(bucket(lambda now: 20 if 30 < now < 60 else 200, 20), 120)
    assert (accepted >= 0.85 * (90 * 200 + 30 * 20), refused < 0.2) == (True, True)


def test_a_quota_for_each_minute():
    accepted, refused = simulate(per_minute(600), 300)
    assert (accepted >= 0.9 * 3000, refused < 0.25) == (True, True)


@pytest.mark.parametrize(("share", "least_rate"), [(0.03, 100), (0.15, 100), (0.33, 20)])
def test_refusals_that_slowing_down_cannot_help_do_not_bring_it_to_a_crawl(share, least_rate):
    def accepted(draw):
        return simulate(lambda now: now <= 0.02 or draw.random() > share, 30)[0]

    assert statistics.median(accepted(random.Random(seed)) for seed in range(9)) > 30 * least_rate
