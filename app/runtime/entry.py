"""The entry points. Every child process imports this again, so it loads nothing until it is called."""

from typing import TYPE_CHECKING

from app.runtime.loading import loading_for_good

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def main() -> None:
    with loading_for_good():
        from app.cli.main import main as run

    run()


def api_process() -> "ASGIApp":
    """Called by uvicorn in each API process, after `neuralcb serve` has migrated the database."""
    with loading_for_good():
        from app.runtime.application import create_app

        return create_app()
