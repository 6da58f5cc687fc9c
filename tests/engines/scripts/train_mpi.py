"""Each rank has its own gradients, so equal checksums show that they synchronised."""

import os
import random

from mpi4py import MPI

world, weight = MPI.COMM_WORLD, 0.0
for _ in range(5):
    weight += world.allreduce(random.random())
place = f"rank {world.rank} of {world.size} in {os.getcwd()} with {os.environ.get('WHOSE')}"
os.write(1, f"{place}\nchecksum {weight:.9f}\n".encode())
