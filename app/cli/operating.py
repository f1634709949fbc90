"""The commands that run beside the database: serve, worker, migrate and keys."""

from datetime import UTC, datetime
from typing import Annotated, Any

import pydantic
import typer

from app.runtime.config import Config
from app.runtime.loading import loading_for_good
from app.services.roles import Role
from neuralcb.errors import Invalid

# The service is imported inside each command, so that the client's commands and --help start quickly.

keys_app = typer.Typer(help="Make, list and revoke API keys, in the database itself.", no_args_is_help=True)


def load_config(**flags: Any) -> Config:
    """Flags that were given win over NEURALCB_* variables."""
    try:
        return Config(**{name: value for name, value in flags.items() if value is not None})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise Invalid(
            f"NEURALCB_{str(first['loc'][0]).upper()}, or its flag: {first['msg']}.", code="bad_configuration"
        ) from None


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
    processes: Annotated[int | None, typer.Option(help="How many API processes.", show_default="1")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave training to `neuralcb worker`.")] = False,
    allow_no_key: Annotated[bool, typer.Option("--allow-no-key", help="Listen beyond loopback without a key.")] = False,
) -> None:
    """Migrate the database, then run the API and a worker."""
    with loading_for_good():
        from app.runtime import launch

    config = load_config(host=host, port=port, processes=processes, allow_no_key=allow_no_key or None)
    launch.serve(config, with_worker=not no_worker)


def worker() -> None:
    """Run a worker alone, beside `serve --no-worker`."""
    with loading_for_good():
        from app.runtime import launch

    launch.work_alone(load_config())


def migrate() -> None:
    """Bring the database up to this version's schema."""
    with loading_for_good():
        from app.runtime.launch import open_database

    open_database(load_config()).close()
    typer.echo("The database is up to date.")


@keys_app.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Annotated[list[Role], typer.Option(help="May be given several times.")],
    policy: Annotated[
        list[str] | None, typer.Option(help="Limit it to this policy. May be given several times.")
    ] = None,
) -> None:
    """Make a key and print it. Only its hash is stored, so it cannot be shown again."""
    with loading_for_good():
        from app.runtime.launch import open_database
        from app.services import keys

    typer.echo(keys.create(open_database(load_config()), name, role, policy))


@keys_app.command("list")
def list_keys() -> None:
    """Show every key's name, roles, policies and state."""
    with loading_for_good():
        from app.runtime.launch import open_database
        from app.services import keys

    for key in keys.listed(open_database(load_config())):
        state, since = ("revoked", key.revoked_at) if key.revoked_at else ("made", key.created_at)
        reach = ",".join(key.policies or ["all policies"])
        typer.echo(f"{key.name}\t{','.join(key.roles)}\t{reach}\t{state} {datetime.fromtimestamp(since, UTC):%F}")


@keys_app.command("revoke")
def revoke_key(name: Annotated[str, typer.Argument(help="As `neuralcb keys list` shows it.")]) -> None:
    """Revoke a key. Every API process refuses it within two seconds."""
    with loading_for_good():
        from app.runtime.launch import open_database
        from app.services import keys

    keys.revoke(open_database(load_config()), name)
    typer.echo(f"The key {name} is revoked.")
