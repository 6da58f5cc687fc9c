"""Each worker has its own seed and data, so equal checksums show that they synchronised."""

import argparse
import os

import mxnet as mx

parser = argparse.ArgumentParser()
parser.add_argument("--kv-store", default="dist_sync")
store = mx.kv.create(parser.parse_args().kv_store)
mx.random.seed(os.getpid())
network = mx.gluon.nn.Dense(4, in_units=8)
network.initialize()
trainer = mx.gluon.Trainer(network.collect_params(), "sgd", {"learning_rate": 0.1}, kvstore=store)
for _ in range(5):
    with mx.autograd.record():
        loss = network(mx.nd.random.normal(shape=(16, 8))).square().mean()
    loss.backward()
    trainer.step(1)
total = network.weight.data().sum().asscalar()
place = f"rank {store.rank} of {store.num_workers} cores {sorted(os.sched_getaffinity(0))}"
os.write(1, f"{place}\nchecksum {total:.6f}\n".encode())
