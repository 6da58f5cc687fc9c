"""The variables that engines read."""

from collections.abc import Mapping

from gpudeck.model.profile import Job

# By launcher; "" stands for the others.
ADDRESS_VARIABLES = {"": "MASTER_ADDR", "mxnet": "DMLC_PS_ROOT_URI"}
PORT_VARIABLES = {"": "MASTER_PORT", "mxnet": "DMLC_PS_ROOT_PORT"}
INTERFACE_VARIABLES = (
    "NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "DMLC_INTERFACE", "HOROVOD_GLOO_IFACE",
    "OMPI_MCA_btl_tcp_if_include",
)  # fmt: skip
# Open MPI refuses these beside the lists of interfaces that it is given, and then hangs.
OPEN_MPI_CLASHES = ("OMPI_MCA_btl_tcp_if_exclude", "OMPI_MCA_oob_tcp_if_exclude")
# They tell a process who it is, so one value for all of a host's processes is seldom right.
IDENTITY_VARIABLES = (
    "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "NODE_RANK", "TF_CONFIG", "DMLC_ROLE",
    "DMLC_NUM_WORKER", "DMLC_NUM_SERVER", "HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK",
)  # fmt: skip

_FAMILIES = {
    "NCCL_": "ALGO ASYNC_ERROR_HANDLING BLOCKING_WAIT BUFFSIZE COLLNET_ENABLE COMM_ID CONF_FILE "
    "CROSS_NIC CUMEM_ENABLE CUMEM_HOST_ENABLE DEBUG DEBUG_FILE DEBUG_SUBSYS IB_DISABLE "
    "IB_GID_INDEX IB_HCA IB_RETRY_CNT IB_SL IB_TC IB_TIMEOUT LAUNCH_MODE MAX_NCHANNELS "
    "MIN_NCHANNELS NET NET_GDR_LEVEL NET_GDR_READ NET_PLUGIN NSOCKS_PERTHREAD NTHREADS "
    "NVB_DISABLE NVLS_ENABLE P2P_DISABLE P2P_LEVEL PROTO PXN_DISABLE SHM_DISABLE "
    "SOCKET_FAMILY SOCKET_IFNAME SOCKET_NTHREADS TOPO_FILE HOME ROOT ",
    "TORCH_": "NCCL_ASYNC_ERROR_HANDLING NCCL_BLOCKING_WAIT DISTRIBUTED_DEBUG CUDA_ARCH_LIST HOME",
    "GLOO_": "SOCKET_IFNAME DEVICE_TRANSPORT",
    "TP_": "SOCKET_IFNAME",
    "DMLC_": "INTERFACE LOCAL NODE_HOST NUM_SERVER NUM_WORKER PS_ROOT_PORT PS_ROOT_URI PS_VAN_TYPE "
    "PS_WATER_MARK ROLE USE_KUBERNETES",
    "PS_": "DROP_MSG HEARTBEAT_INTERVAL HEARTBEAT_TIMEOUT RESEND RESEND_TIMEOUT VERBOSE",
    "HOROVOD_": "AUTOTUNE CACHE_CAPACITY CONTROLLER CPU_OPERATIONS CYCLE_TIME FUSION_THRESHOLD "
    "GLOO_IFACE GPU_OPERATIONS LOG_LEVEL TIMELINE",
    "CUDA_": "DEVICE_ORDER HOME LAUNCH_BLOCKING PATH VISIBLE_DEVICES",
    "NVIDIA_": "VISIBLE_DEVICES",
    "MASTER_": "ADDR PORT",
    "": "LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH DYLD_LIBRARY_PATH MKL_NUM_THREADS OMP_NUM_THREADS "
    "MPI_NUM_THREADS PYTHONPATH PYTHONUNBUFFERED PYTORCH_CUDA_ALLOC_CONF PYTORCH_HIP_ALLOC_CONF "
    "THEANO_FLAGS",
}
KNOWN_VARIABLES = frozenset(
    {prefix + name for prefix, names in _FAMILIES.items() for name in names.split()}
    | {*IDENTITY_VARIABLES}
)
# Wrong names that are too far from the right one to be found by likeness.
MISTAKEN_VARIABLES = {
    "MASTER_ADDRESS": "MASTER_ADDR",
    "MASTER_IP": "MASTER_ADDR",
    "NCCL_IFNAME": "NCCL_SOCKET_IFNAME",
    "NCCL_INTERFACE": "NCCL_SOCKET_IFNAME",
    "DMLC_IFNAME": "DMLC_INTERFACE",
    "DMLC_ROOT_PORT": "DMLC_PS_ROOT_PORT",
    "DMLC_ROOT_URI": "DMLC_PS_ROOT_URI",
}


def name_for(job: Job, variables: Mapping[str, str]) -> str:
    return variables.get(job.profile.launcher, variables[""])


def own_setting(job: Job, variables: Mapping[str, str]) -> str | None:
    """What the user has set, on the first host, in the variable that this job's engine reads."""
    return job.hosts[0].own(name_for(job, variables))
