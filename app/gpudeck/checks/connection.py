"""Whether a host answers."""

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.status import HostState, HostStatus

_TITLES = {
    HostState.CONNECTING: "No answer yet",
    HostState.STALE: "No reply",
    HostState.UNREACHABLE: "Unreachable",
    HostState.NEEDS_LOGIN: "Login refused",
    HostState.HOST_KEY_REFUSED: "Host key refused",
    HostState.MAINTENANCE: "In maintenance",
}


def check_connection(status: HostStatus) -> list[Finding]:
    if status.online:
        return []
    title = "New host key" if status.key_offer else _TITLES[status.state]
    return [
        Finding(
            code=f"host-{status.state.removeprefix('host-')}",
            cause=Cause.HOST_OFFLINE,
            severity=Severity.ERROR,
            hosts=(status.name,),
            title=title,
            message=f"{status.name}: {status.detail or title + '.'}",
            evidence={"state": status.state},
            fix=status.fix or f"Try `ssh {status.name}` in a terminal.",
        )
    ]


def could_not_check(host: str, what: str, reason: str) -> Finding:
    return Finding(
        code="check-failed",
        cause=Cause.UNKNOWN,
        severity=Severity.UNKNOWN,
        hosts=(host,),
        title="Could not check",
        message=f"Could not check {what} on {host}: {reason}",
        fix="Check again.",
    )


def start_failed(host: str, reason: str) -> Finding:
    return Finding(
        code="start-failed",
        cause=Cause.UNKNOWN,
        severity=Severity.ERROR,
        hosts=(host,),
        title="Did not start",
        message=f"The job did not start on {host}, so it was called off on every host: {reason}",
        fix="Mend that, then launch again.",
    )
