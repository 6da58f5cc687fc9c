from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudeck.launchers.pasted import read_pasted
from gpudeck.model.host import Host, Inventory
from gpudeck.model.profile import Profile

INVENTORY = Inventory((Host(name="ws01"), Host(name="ws02", address="10.0.0.2")))
TRAIN = "python train.py --lr 0.1"


def read(text):
    return read_pasted(text, INVENTORY, {"10.0.0.1": "ws01"})


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        (
            "torchrun --nnodes=2 --nproc_per_node 4 --node-rank 0 --master_addr 10.0.0.1 "
            "--max-restarts 3 train.py --lr 0.1",
            {
                "launcher": "torchrun",
                "hosts": ["ws01"],
                "gpus": 4,
                "launcher_args": "--max-restarts 3",
            },
        ),
        (
            "CUDA_VISIBLE_DEVICES=2,3 python -m torch.distributed.run --rdzv_backend c10d "
            "--rdzv_endpoint=ws02:29400 --nproc-per-node=gpu \\\ntrain.py --lr 0.1 2>&1 | tee log",
            {"launcher": "torchrun", "hosts": ["ws02"], "gpus": [2, 3], "rendezvous": "c10d"},
        ),
        (
            "mpirun -np 6 -H ws01:4,10.0.0.2:2 -bind-to none -x NCCL_DEBUG=INFO -x PATH "
            f"-mca pml ob1 -mca btl_tcp_if_include eth0 {TRAIN}",
            {
                "launcher": "mpi",
                "hosts": ["ws01", "ws02"],
                "gpus": 4,
                "host": {"ws02": {"gpus": 2}},
                "variables": {"NCCL_DEBUG": "INFO"},
                "launcher_args": "-mca pml ob1",
            },
        ),
        (
            f"mpiexec -hosts ws01,ws02 -n 4 -genv A b {TRAIN}",
            {"launcher": "mpi", "hosts": ["ws01", "ws02"], "gpus": 2, "variables": {"A": "b"}},
        ),
        (
            f"nohup horovodrun --gloo -np 2 -H ws01:1,ws02.lab:1 {TRAIN} &",
            {"launcher": "horovod", "controller": "gloo", "hosts": ["ws01", "ws02"], "gpus": 1},
        ),
        (
            "deepspeed --include=ws01:0,1@ws02:2,3 --master_port 1 train.py --lr 0.1",
            {
                "launcher": "deepspeed",
                "hosts": ["ws01", "ws02"],
                "gpus": [0, 1],
                "host": {"ws02": {"gpus": [2, 3]}},
            },
        ),
        (
            "accelerate launch --multi_gpu --num_machines 2 --num_processes 8 train.py --lr 0.1",
            {"launcher": "accelerate", "hosts": [], "gpus": 4},
        ),
        (
            f"python ../tools/launch.py -n 2 -s 1 -H hosts --sync-dst-dir /tmp/x '{TRAIN}'",
            {"launcher": "mxnet", "hosts": [], "servers": 1, "copy_from": "first-host"},
        ),
        (
            'platoon-launcher lstm -D cuda0 cuda1 -w="--size 5"',
            {
                "launcher": "platoon",
                "hosts": [],
                "gpus": [0, 1],
                "command": "python lstm_worker.py --size 5",
            },
        ),
        (f"RANK=0 WORLD_SIZE=2 {TRAIN}", {"launcher": "env", "hosts": []}),
        (f"$ {TRAIN}  # by hand", {"launcher": "command", "hosts": []}),
    ],
)
def test_each_engines_line(line, keys):
    profile = read(line).profile
    assert profile == {"command": TRAIN} | keys
    Profile.model_validate(profile | {"hosts": ["ws01"]})


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("CUDA_VISIBLE_DEVICES=4,5,6,7 torchrun --nproc_per_node=2 t.py", {"gpus": [4, 5]}),
        ("mpirun -np 2 -H ws01:4,ws02:4 python t.py", {"hosts": ["ws01"], "gpus": 2}),
        ("mpirun -H ws01,ws01,ws02 python t.py", {"gpus": 2, "host": {"ws02": {"gpus": 1}}}),
        ("mpirun -x A=$A:/lib --display-allocation python t.py", {"variables": {"A": "$A:/lib"}}),
        ("deepspeed --include localhost:2,3 t.py", {"gpus": [2, 3]}),
        ("accelerate launch --cpu --num_processes 2 t.py", {"gpus": 0, "processes": 2}),
        ("python t.py --backend deepspeed", {"command": "python t.py --backend deepspeed"}),
    ],
)
def test_counts_and_lookalikes(line, keys):
    assert ({"command": "python t.py"} | keys).items() <= read(line).profile.items()


@pytest.mark.parametrize(
    ("text", "environment"),
    [
        ("rm -rf out\npython prepare.py\ntorchrun t.py\npython eval.py\nexit 0", {}),
        ("conda run -n ml torchrun t.py", {"conda": "ml"}),
        ("~/venvs/t/bin/torchrun t.py", {"venv": "~/venvs/t"}),
    ],
)
def test_only_what_prepares_the_job_becomes_its_environment(text, environment):
    draft = read(text)
    assert (draft.profile["command"], draft.environment) == ("python t.py", environment)


def test_the_lines_before_it():
    draft = read(
        "#!/bin/bash\nmodule load nccl\ncd $HOME/vision && source .venv/bin/activate\n"
        "N=4; EXTRA='--lr 0.1'\nDMLC_PS_ROOT_PORT=22\nA='$5 b'\nexport A B=\"$N:$PATH\"\n"
        "export NCCL_SOCKET_IFNAME=eth0\ntorchrun --nproc_per_node=$N train.py $EXTRA\n"
    )
    assert draft.environment == {"venv": "~/vision/.venv", "setup": "module load nccl"}
    assert draft.profile == {
        "launcher": "torchrun",
        "hosts": [],
        "gpus": 4,
        "command": TRAIN,
        "workdir": "~/vision",
        "variables": {"A": "$$5 b", "B": "4:$PATH"},
    }
    notes = "\n".join(draft.notes)
    assert "DMLC_PS_ROOT_PORT is set but never exported" in notes and "port 22 would" in notes
    assert "its own: NCCL_SOCKET_IFNAME" in notes and "EXTRA" not in notes


@pytest.mark.parametrize("text", ["", "A=1", "torchrun --nnodes 2", "python 'open"])
def test_what_launches_nothing_is_refused(text):
    with pytest.raises(ValueError, match=r"command|script|quote"):
        read(text)


WORDS = "torchrun mpirun horovodrun deepspeed launch.py platoon-launcher accelerate -n -x -H -w -c "
WORDS += "--include export cd source activate A=1 $A 2 a:b ' \" \\ ; && $( ) -- = x.py -genv"


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*WORDS.split(), "\n"])).map(" ".join))
def test_any_text_gives_a_draft_or_a_clear_refusal(text):
    with suppress(ValueError):
        assert read(text).profile["command"]
