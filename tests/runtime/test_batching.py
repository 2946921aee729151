import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pestscout.runtime.batching import BatchedNetwork

SQUARES = np.random.default_rng(0).integers(0, 256, (50, 8, 8, 3), dtype=np.uint8)


class SlowLane:
    def __init__(self):
        self.sizes, self.busy = [], threading.Lock()

    def __call__(self, stacks):
        squares = np.concatenate(stacks)
        assert self.busy.acquire(blocking=False)
        self.sizes.append(len(squares))
        time.sleep(0.02)
        self.busy.release()
        return np.mean(squares, axis=(1, 2))


def test_threads_share_batches_and_each_gets_its_own_answers():
    lanes = [SlowLane(), SlowLane()]
    network, requests = BatchedNetwork(lanes, 8, "f32"), np.split(SQUARES, [*range(1, 30), 33])
    with ThreadPoolExecutor(len(requests)) as pool:
        answers = list(pool.map(network, requests))
    np.testing.assert_array_equal(np.vstack(answers), SQUARES.mean(axis=(1, 2)))
    sizes = [size for lane in lanes for size in lane.sizes]
    assert max(sizes) == 8
    assert sum(sizes) == len(SQUARES)
    assert len(sizes) < len(requests)


def test_a_fault_reaches_whoever_asked_and_the_lane_goes_on():
    faults = [MemoryError()]

    def lane(stacks):
        if faults:
            raise faults.pop()
        return np.mean(np.concatenate(stacks), axis=(1, 2))

    network = BatchedNetwork([lane], 4, "f32")
    with pytest.raises(MemoryError):
        network(SQUARES[:3])
    np.testing.assert_array_equal(network(SQUARES[:1]), SQUARES[:1].mean(axis=(1, 2)))
