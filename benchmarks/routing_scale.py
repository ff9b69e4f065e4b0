"""Speed and memory at 15,000 examples, pooled from all data sets. Part of routing.py. Needs Linux."""

import multiprocessing
import random
import re
import time
import zlib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from turnout.llm.encoder import load_encoder
from turnout.routing import learned

EXAMPLES = 15_000
TIMED = 400
MILLISECONDS = "{:.1f} ms"


def measure(report, encoder, sets):
    pool = [message for dataset in sets.values() for message in dataset.everything if message.route]
    random.Random(0).shuffle(pool)
    train, test = pool[:EXAMPLES], pool[EXAMPLES:]
    if len(test) < TIMED:
        print(f"Speed and memory need {EXAMPLES + TIMED:,} messages, and there are {len(pool):,}.")
        return
    vectors = encoder.encode([message.text for message in train])
    test_vectors = encoder.encode([message.text for message in test])
    examples = [learned.Example(one.text, one.route, learned.Source.WRITTEN) for one in train]
    for count in (2_000, 5_000, 10_000, EXAMPLES):
        classifier = learned.train(examples[:count], vectors[:count], encoder=encoder.identity)
        right = [
            classifier.predict(message.text, vector).route == message.route
            for message, vector in zip(test, test_vectors, strict=True)
        ]
        report.row(f"pooled: accuracy, {count:,} examples, {len(classifier.routes)} routes", np.mean(right))

    texts = [message.text for message in test[:TIMED]]
    _latency(report, encoder, classifier, train, texts)

    # The dearest case: twice the routes, and all examples from the model, which training checks for slips.
    halved = [
        learned.Example(one.text, f"{one.route} {zlib.crc32(one.text.encode()) % 2}", learned.Source.MODEL)
        for one in train
    ]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        stored, seconds, stall, peak = fresh.submit(_train, halved, vectors.astype(np.float16)).result()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        serving = fresh.submit(_serve, stored, texts).result()
    routes = len({example.route for example in halved})
    report.row(f"pooled: CPU time to train, {routes} routes", seconds, form="{:.1f} s")
    report.row("pooled: longest that training held up another thread", stall * 1000, form=MILLISECONDS)
    report.row("pooled: peak memory of a process that trains", peak, most=500, form="{:.0f} MB")
    report.row("pooled: peak memory of a process that serves", serving, most=500, form="{:.0f} MB")
    report.row("pooled: stored classifier", len(stored) / 1e6, form="{:.0f} MB")


def _latency(report, encoder, classifier, train, texts):
    """From text to decision, taking turns. CPU time, over all threads, leaves out other programs' load."""
    from benchmarks import routing_peer

    utterances = {route: [] for route in classifier.routes}
    for message in train:
        utterances[message.route].append(message.text)
    peer = routing_peer.router(encoder, utterances)  # its fastest setting: no TF-IDF
    peer.encoder.encoder = encoder.encoder
    routes = {route: route for route in classifier.routes}

    def ours(text):
        return learned.decide(classifier, text, encoder.encoder.encode([text])[0], routes=routes)

    times = np.array([[_timed(route, text) for route in (ours, peer)] for text in texts])
    for percentile, most in ((50, None), (95, 15)):
        (our_cpu, our_wall), (peer_cpu, peer_wall) = np.percentile(times, percentile, axis=0) * 1000
        what, note = (
            f"pooled: p{percentile} of a decision",
            f"by the clock {our_wall:.1f} and {peer_wall:.1f} ms",
        )
        report.row(f"{what}, CPU time", our_cpu, peer=peer_cpu, most=most, form=MILLISECONDS, note=note)
        report.row(f"{what}, times as fast as the peer", peer_cpu / our_cpu, least=3, form="{:.1f}")
    longest = np.median([_timed(ours, " ".join(texts[start:]))[0] for start in range(20)])
    report.row("pooled: a decision on a long message, CPU time", longest * 1000, form=MILLISECONDS)


def _timed(route, text):
    cpu, wall = time.process_time(), time.perf_counter()
    route(text)
    return time.process_time() - cpu, time.perf_counter() - wall


def _train(examples, vectors):
    encoder = load_encoder()
    start, stall = time.process_time(), 0
    with ThreadPoolExecutor(1) as background:
        training = background.submit(learned.train, examples, vectors, encoder=encoder.identity)
        while not training.done():
            # The CPU time that passes during a nap is how long training kept the interpreter to itself.
            stall = max(stall, _timed(time.sleep, 0.002)[0])
    return training.result().to_bytes(), time.process_time() - start, stall, _peak_megabytes()


def _serve(stored, texts):
    encoder, classifier = load_encoder(), learned.Classifier.from_bytes(stored)
    for text in texts:
        classifier.predict(text, encoder.encode([text])[0])
    return _peak_megabytes()


def _peak_megabytes():
    # getrusage would report the parent's peak, which a child inherits.
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
