"""Each rank has its own seed and data, so equal checksums show that they synchronised."""

import horovod.mxnet as hvd
import mxnet as mx

hvd.init()
mx.random.seed(1 + hvd.rank())
network = mx.gluon.nn.Dense(4, in_units=8)
network.initialize()
hvd.broadcast_parameters(network.collect_params(), root_rank=0)
trainer = hvd.DistributedTrainer(network.collect_params(), "sgd", {"learning_rate": 0.1})
for _ in range(5):
    with mx.autograd.record():
        loss = network(mx.nd.random.normal(shape=(16, 8))).square().mean()
    loss.backward()
    trainer.step(1)
print(f"checksum {network.weight.data().sum().asscalar():.6f}")
hvd.shutdown()
