"""Lines that give a failure away. A new one is a row; of rows that fit one line, the first wins."""

import re
from dataclasses import dataclass

from gpudeck.model.finding import Cause


@dataclass(frozen=True)
class Signature:
    """An `is_fallout` line is what the others print when one has failed for its own reasons."""

    code: str
    cause: Cause
    pattern: re.Pattern[str]
    title: str
    meaning: str
    fix: str
    is_fallout: bool = False


def _row(
    code: str, cause: Cause, pattern: str, title: str, meaning: str, fix: str, fallout: bool = False
) -> Signature:
    return Signature(code, cause, re.compile(pattern), title, meaning, fix, fallout)


# Healthy runs print these.
HARMLESS = re.compile(
    r"NCCL INFO|libnccl-(?:net|tuner|profiler)|libnvinfer|TensorRT|libibverbs|Could not load "
    r"dynamic library|Unable to register cu\w+ factory|\bUserWarning|\[WARNING\]"
)

SIGNATURES = (
    _row(
        *("no-collectives", Cause.MISSING_LIBRARY, r"No collective ops available"),
        "No collective ops",
        "libgpuarray found no NCCL, so workers cannot exchange anything.",
        "Install NCCL, then rebuild libgpuarray and pygpu.",
    ),
    _row(
        *("library-missing", Cause.MISSING_LIBRARY),
        r"cannot open shared object file|Cannot dlopen some GPU libraries|Could not find cudnn",
        "A library is missing",
        "A shared library is not installed on that host, or not on the job's path.",
        "Run preflight: it says whether the library is elsewhere on the host.",
    ),
    _row(
        *("build-does-not-fit", Cause.BINARY_INCOMPATIBLE),
        r"undefined symbol|version `(?:GLIBC|GLIBCXX|CXXABI)_[\d.]+' not found|Illegal instruction"
        r"|not a supported wheel on this platform|Extension horovod\.\w+ has not been built"
        r"|killed by signal 4\b|\bSIGILL\b|wrong ELF class",
        "A build does not fit",
        "Compiled code does not match this host, or another package's build.",
        "Reinstall the package on that host, and rebuild extensions against it.",
    ),
    _row(
        *("interface-missing", Cause.WRONG_INTERFACE),
        r"failed to get (?:ip|the interface)|Unable to find address for|no socket interface found"
        r"|Unable to find a set of common task-to-task|to 172\.17\.0\.1\b|neither AF_INET\(2\)"
        r"|invalid value was given for \w+_tcp_if_include|no network interfaces were found",
        "No usable interface",
        "The engine was given an interface that is absent, has no address, or leads nowhere.",
        'Remove your own interface variables, and set the interface to "auto".',
    ),
    _row(
        *("name-is-loopback", Cause.HOSTNAME_RESOLUTION),
        r"connect \[127\.0\.1\.1\]|remote=\[127\.0\.1\.1\]|Name or service not known|gai error",
        "A name leads astray",
        "A host's name does not resolve, or resolves to loopback.",
        "List every host with its network address in /etc/hosts, or launch from here.",
    ),
    _row(
        *("port-taken", Cause.PORT_IN_USE),
        r"bind failed|EADDRINUSE|[Aa]ddress already in use|Could not start gRPC server",
        "The port is taken",
        "The job could not listen on its port.",
        'Set the port to "auto", and remove any port variable of your own.',
    ),
    _row(
        *("launch-variable-missing", Cause.MISSING_LAUNCH_ENV),
        r"environment variable \w+ expected, but not set|KeyError: '(?:LOCAL_RANK|RANK|WORLD_SIZE|"
        r"TF_CONFIG)'|Check +notnull|Must be non NULL|DMLC_\w+.*(?:not set|nullptr|NULL)",
        "A launch variable is missing",
        "The process was not told who it is, or how many take part.",
        "Choose the engine's own launcher in the profile. It sets all of its variables.",
    ),
    _row(
        *("mpi-setup", Cause.MPI_SETUP),
        r"Unknown MPI Version|(?:orted|prted|hydra_pmi_proxy|mpirun): (?:command )?not found"
        r"|gpudeck: cannot log in to|Host key verification failed|Permission denied \(publickey"
        r"|not enough slots available|has detected an attempt to run as root",
        "MPI cannot start",
        "mpirun is not the expected one, or cannot start its daemon on another host.",
        "Run preflight: it checks each host's MPI, and the logins between them.",
    ),
    _row(
        *("driver-too-old", Cause.DRIVER_TOO_OLD),
        r"driver on your system is too old|driver version is insufficient|unsupported toolchain"
        r"|forward compatibility was attempted",
        "The driver is too old",
        "The framework's CUDA needs a newer driver.",
        "Upgrade the driver, or use a build for an older CUDA.",
    ),
    _row(
        *("driver-library-mismatch", Cause.DRIVER_LIBRARY_MISMATCH),
        r"Driver/library version mismatch|unsupported display driver / cuda driver",
        "Driver and library differ",
        "The driver was upgraded without a reboot.",
        "Reboot that host.",
    ),
    _row(
        *("no-kernels", Cause.GPU_ARCH_UNSUPPORTED, r"no kernel image is available"),
        "Not built for this GPU",
        "The build has no kernels for this card.",
        "Install a build that includes the card's compute capability.",
    ),
    _row(
        *("gpu-out-of-memory", Cause.GPU_OUT_OF_MEMORY),
        r"CUDA (?:error: )?out of memory|cudaMalloc (?:retry )?failed|OOM when allocating",
        "Out of GPU memory",
        "The GPU had too little free memory.",
        "Use a smaller batch, or a GPU that nothing else is using.",
    ),
    _row(
        *("gpu-not-there", Cause.GPU_ASSIGNMENT, r"invalid device ordinal|Duplicate GPU detected"),
        "The wrong GPU",
        "A worker asked for a GPU that it cannot see, or that another has.",
        "Run one process for each GPU, and pick it by the local rank.",
    ),
    _row(
        *("no-gpu-visible", Cause.NO_GPU_VISIBLE),
        r"No CUDA GPUs are available|no CUDA-capable device|Found no NVIDIA driver"
        r"|couldn't communicate with the NVIDIA driver|system not yet initialized",
        "No GPU",
        "The driver is not running, or the job was given no GPU.",
        "Look at the host on the Health page, and at the profile's GPUs.",
    ),
    _row(
        *("gpu-fault", Cause.GPU_HARDWARE, r"uncorrectable (?:ECC|NVLink)|fallen off the bus"),
        "A GPU failed",
        "The card itself reported a fault.",
        "Put the host into maintenance, and reset or replace the card.",
    ),
    _row(
        *("shared-memory-full", Cause.RESOURCE_LIMIT),
        r"out of shared memory|posix_fallocate failed|creating shared memory|Too many open files",
        "A limit was reached",
        "/dev/shm is full, or too many files are open.",
        "Enlarge /dev/shm, or raise `ulimit -n` in the setup lines.",
    ),
    _row(
        *(
            "disk-full",
            Cause.DISK_FULL,
            r"No space left on device|Disk quota exceeded|failed writing file",
        ),
        "The disk is full",
        "A write failed for want of space.",
        "Free some space, or write elsewhere.",
    ),
    _row(
        *("module-or-file-missing", Cause.MISSING_MODULE_OR_FILE),
        r"No module named|can't open file|FileNotFoundError|: No such file or directory$",
        "Something is missing",
        "A module or a file is not there on that host.",
        "Install or copy it there, or choose the environment that has it.",
    ),
    _row(
        *("crash", Cause.BINARY_INCOMPATIBLE),
        r"Segmentation fault|killed by signal 11\b|\bSIGSEGV\b",
        "A crash in compiled code",
        "This is most often an extension that was built against another build of its framework.",
        "Run preflight, which imports each framework alone. Rebuild the one that crashes.",
    ),
    _row(
        *("peer-lost", Cause.PEER_UNREACHABLE),
        r"Connection (?:closed|reset) by peer|Connection refused|connectFullMesh failed"
        r"|connection abort|No route to host|client socket has (?:timed out|failed to connect)"
        r"|Broken pipe|RendezvousConnection",
        "A peer was lost",
        "Another rank failed first, or the network between them is blocked.",
        "Read the other hosts' logs, and run preflight.",
        fallout=True,
    ),
    _row(
        *("gpu-library-error", Cause.UNKNOWN),
        r"nccl\w*(?:Error| failed)|NCCL error|CUDNN_STATUS_|CUBLAS_STATUS_|unspecified launch fail",
        "Cause unknown",
        "A GPU library failed, and does not say why.",
        "Run it again with NCCL_DEBUG=WARN and CUDA_LAUNCH_BLOCKING=1.",
        fallout=True,
    ),
    _row(
        *("collective-timeout", Cause.COLLECTIVE_TIMEOUT),
        r"collective operation timeout|before timing out|Timed out waiting",
        "A collective timed out",
        "Some rank never arrived at an operation that all must join.",
        "Read the other hosts' logs for the rank that stopped.",
        fallout=True,
    ),
)
