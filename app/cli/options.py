"""The flags that many commands share."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from neuralcb import Client, options
from neuralcb.errors import Invalid

DEFAULT_POLICY = "default"

Policy = Annotated[str, typer.Option("--policy", "-p", metavar="NAME", help="The policy.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The service. Its key is read from NEURALCB_API_KEY.",
        show_default="NEURALCB_URL, or http://127.0.0.1:8000",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow the training, and print its result.")]


def upload_option(name: str, **settings: Any) -> Any:
    return typer.Option("--" + name.replace("_", "-"), help=options.description(name), **settings)


DecimalMark = Annotated[options.DecimalMark | None, upload_option("decimal")]
Sheet = Annotated[str | None, upload_option("sheet", metavar="NAME")]


@contextlib.contextmanager
def connected(url: str | None) -> Iterator[Client]:
    try:
        with Client(url) as client:
            yield client
    except ValueError as error:  # how the client refuses an argument
        raise Invalid(str(error), code="bad_arguments") from None
