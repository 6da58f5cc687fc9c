"""The arguments and flags that several commands have."""

from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Timeout = Annotated[float, Option(min=0, max=86400, help="Seconds to wait for hosts to answer.")]
HostName = Annotated[str, Argument(metavar="NAME")]
HostNames = Annotated[list[str] | None, Argument(metavar="[HOST]...", help="Names or @groups.")]
ProfileName = Annotated[str, Argument(metavar="PROFILE", help="A name, or the path of a file.")]
RunName = Annotated[str, Argument(metavar="RUN", help="An id, or PROFILE#NUMBER.")]
Text = Annotated[str | None, Option()]
Groups = Annotated[list[str] | None, Option("--group", help="May be repeated.")]
TIMEOUT_S = 10.0
