"""Each rank has its own seed and data, so equal checksums show that they synchronised."""

import os

import deepspeed
import torch

deepspeed.init_distributed("gloo")
torch.manual_seed(1 + int(os.environ["RANK"]))
network = torch.nn.Linear(8, 4)
optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
config = {"train_micro_batch_size_per_gpu": 16}
engine, *_ = deepspeed.initialize(model=network, optimizer=optimizer, config=config)
for _ in range(5):
    engine.backward(engine(torch.randn(16, 8)).square().mean())
    engine.step()
os.write(1, f"checksum {network.weight.sum().item():.6f}\n".encode())
torch.distributed.barrier()
torch.distributed.destroy_process_group()
