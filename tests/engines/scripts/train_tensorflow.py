"""Each worker has its own gradients, so equal checksums show that they synchronised."""

import random

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    weight = tf.Variable(random.random(), aggregation=tf.VariableAggregation.MEAN)
for _ in range(5):
    strategy.run(lambda: weight.assign_sub(random.random()))
print(f"checksum {float(weight.numpy()):.6f}")
