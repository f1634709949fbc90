"""Puts an API process together: the services, the routes and the dashboard."""

import contextlib
import functools
import gc
import os
from collections.abc import AsyncIterator
from importlib.metadata import version

import threadpoolctl
from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from app.api.access import Access
from app.api.gate import Gate
from app.api.methods import allowed_methods
from app.api.metrics import Metrics
from app.api.openapi import complete_openapi
from app.api.prefix import under_prefix
from app.api.problems import EXPECTED, problem_for
from app.api.routes import decisions, health, logs, models, policies
from app.api.service import Service
from app.runtime.config import Config
from app.runtime.logging_setup import configure_logging
from app.runtime.processes import children_for
from app.services.comparing.pool import ComparisonPool
from app.services.lists.pool import ListPool
from app.services.logs import LogService
from app.services.models import ModelService
from app.services.monitoring import policy_health
from app.services.policies import PolicyService
from app.services.serving.decisions import DecisionService
from app.services.serving.live import LiveState
from app.services.uploading.pool import UploadPool
from app.store.database import Database, patiently
from app.web.dashboard import add_dashboard
from app.web.refusals import readable
from neuralcb.errors import Unavailable

# Objects made between two garbage collections. At Python's 700, a batch would be walked again and again as it is read.
_YOUNG_OBJECTS = 20_000


def create_app() -> ASGIApp:
    config = Config()
    configure_logging(config.log_level)
    threadpoolctl.threadpool_limits(1)  # the matrices are small, and more processes use more cores
    gc.set_threshold(_YOUNG_OBJECTS)
    service = _assemble(config)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                patiently(lambda: stack.enter_context(service.live.kept_fresh()))
            except Unavailable:
                # uvicorn answers a failed start-up by stopping all processes, though the others can still decide.
                # One that merely exits is started again.
                os._exit(os.EX_TEMPFAIL)
            async with service.uploads.running():
                with contextlib.closing(service.comparisons), contextlib.closing(service.lists):
                    gc.freeze()  # the models too, and what was loaded for them
                    yield

    app = FastAPIOffline(
        title="NeuraLCB",
        summary="Learns from a log of past decisions, and answers with the action whose lower bound is highest.",
        version=version("neuralcb"),
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call a validator on the internet
        lifespan=lifespan,
        exception_handlers=dict.fromkeys((*EXPECTED, Exception), _explain),
    )
    app.state.service = service
    for subject in (decisions, logs, policies, models, health):
        app.include_router(subject.router)
    prefix = config.path_prefix or ""
    add_dashboard(app, prefix)
    app.openapi = functools.cache(functools.partial(complete_openapi, app))  # type: ignore[method-assign]
    return under_prefix(Gate(app, service, readable), prefix)


def _assemble(config: Config) -> Service:
    database = Database(config.database_url)
    live = LiveState(database)
    metrics = Metrics(functools.partial(policy_health, database, live))
    operator_key = config.api_key.get_secret_value() if config.api_key else None
    readers = children_for("app.services.uploading.upload", config.max_uploads, config.log_level)
    comparers = children_for("app.services.comparing.stored", 1, config.log_level)
    return Service(
        live=live,
        access=Access(live, operator_key, [config.host, *config.allowed_hosts]),
        metrics=metrics,
        decisions=DecisionService(database, live, metrics.count_decisions),
        uploads=UploadPool(config.database_url, config.max_uploads, readers),
        comparisons=ComparisonPool(config.database_url, comparers),
        lists=ListPool(config.database_url, children_for("app.services.lists.send_list", 1, config.log_level)),
        logs=LogService(database),
        policies=PolicyService(database, live),
        models=ModelService(database),
    )


async def _explain(request: Request, error: Exception) -> Response:
    problem = problem_for(error)
    if problem.status_code == 405:
        problem.headers["Allow"] = allowed_methods(request.scope)
    return readable(problem, request.scope)
