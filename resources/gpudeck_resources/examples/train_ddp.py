"""Trains a small network on made-up data with DistributedDataParallel, on CPU or GPU.

Start it with torchrun. Each rank begins with its own seed and sees its own data, so the checksums
at the end are equal only if the ranks really synchronised.
"""

import argparse
import hashlib
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn

FEATURES, CLASSES = 64, 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--batch", type=int, default=128, help="samples for each rank and step")
    parser.add_argument("--report-every", type=float, default=0.5, metavar="SECONDS")
    return parser.parse_args()


def choose_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    index = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def train(model: nn.Module, device: torch.device, arguments: argparse.Namespace) -> None:
    # The labels come from one hidden linear map, the same on every rank.
    teacher = torch.randn(FEATURES, CLASSES, generator=torch.Generator().manual_seed(0)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    reported_at, reported_step = time.monotonic(), 0
    for step in range(1, arguments.steps + 1):
        inputs = torch.randn(arguments.batch, FEATURES, device=device)
        loss = nn.functional.cross_entropy(model(inputs), (inputs @ teacher).argmax(dim=1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        elapsed = time.monotonic() - reported_at
        if dist.get_rank() == 0 and (elapsed >= arguments.report_every or step == arguments.steps):
            samples = (step - reported_step) * arguments.batch * dist.get_world_size()
            print(f"step {step}  loss {loss.item():.4f}  {samples / elapsed:,.0f} samples/s")
            reported_at, reported_step = time.monotonic(), step


def checksum(model: nn.Module) -> str:
    values = torch.cat([parameter.detach().flatten().cpu() for parameter in model.parameters()])
    return hashlib.sha256(repr(values.tolist()).encode()).hexdigest()[:16]


def main() -> None:
    arguments = parse_arguments()
    device = choose_device()
    if device.type == "cpu":
        torch.set_num_threads(1)  # The network is too small to gain from more.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank = dist.get_rank()
    # One write for the line, so that ranks on the same host do not interleave theirs.
    sys.stdout.write(f"rank {rank} of {dist.get_world_size()} on {device}\n")
    torch.manual_seed(1 + rank)
    network = nn.Sequential(nn.Linear(FEATURES, 256), nn.ReLU(), nn.Linear(256, CLASSES))
    model = nn.parallel.DistributedDataParallel(network.to(device))
    train(model, device, arguments)
    sys.stdout.write(f"rank {rank} checksum {checksum(model)}\n")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
