"""Each rank has its own seed and data, so equal checksums show that they synchronised."""

import os

import torch
from accelerate import Accelerator

accelerator = Accelerator()
torch.manual_seed(1 + accelerator.process_index)
network = torch.nn.Linear(8, 4)
model, optimizer = accelerator.prepare(network, torch.optim.SGD(network.parameters(), lr=0.1))
for _ in range(5):
    optimizer.zero_grad()
    accelerator.backward(model(torch.randn(16, 8)).square().mean())
    optimizer.step()
os.write(1, f"checksum {network.weight.sum().item():.6f}\n".encode())
accelerator.wait_for_everyone()
accelerator.end_training()
